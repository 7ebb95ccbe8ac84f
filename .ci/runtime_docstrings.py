"""Let the API page show the docstrings in full, as ``help`` does."""

import re
from inspect import cleandoc
from typing import Any

import griffe

_CHOICES = re.compile(r"^(\w+ : )\{(.*?)\}", re.MULTILINE)


class RuntimeDocstrings(griffe.Extension):
    """Mend what reading the source alone would lose."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Import a docstring that ``@documented`` completes, and spell out sets of choices."""
        if obj.docstring is None:
            return
        text = obj.docstring.value
        if any(str(d.value) == "documented" for d in getattr(obj, "decorators", ())):
            text = cleandoc(griffe.dynamic_import(obj.path).__doc__)
        # The parser drops whatever follows the braces, as in {"auto", "tied"} or float.
        obj.docstring.value = _CHOICES.sub(lambda m: m[1] + m[2].replace(", ", " or "), text)
