"""Let the API page show docstrings that a decorator completes at import."""

from inspect import cleandoc
from typing import Any

import griffe


class RuntimeDocstrings(griffe.Extension):
    """Replace a decorated class's docstring, as it stands in the source, with the imported one."""

    def on_class_instance(self, *, cls: griffe.Class, **_: Any) -> None:
        """Import the class if it is marked ``@documented``."""
        if cls.docstring and any(str(d.value) == "documented" for d in cls.decorators):
            cls.docstring.value = cleandoc(griffe.dynamic_import(cls.path).__doc__)
