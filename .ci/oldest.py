"""Print pip constraints for the oldest versions that pyproject.toml allows.

A required package gets its lower limit exactly. An optional one gets the last patch of that
release, since the first may not run on NumPy 2. All others keep their pins in constraints.txt.
"""

import re
import tomllib
from pathlib import Path

HERE = Path(__file__).parent
# These must match a package whose version changes here: numba and dask.
FOLLOWERS = {"llvmlite", "distributed"}
# Later versions warn about how old matplotlib and scikit-learn call them, and warnings are errors.
CONTEMPORARIES = {"pyparsing": "3.2.*", "pytest": "8.4.*"}


def lower_limit(requirement: str) -> tuple[str, str]:
    """Give a requirement's name and its oldest version."""
    found = re.match(r"([\w.-]+)(?:\[.*?\])?\s*>=\s*([\d.]+)", requirement)
    if found is None:
        raise SystemExit(f"pyproject.toml gives {requirement!r} no lower limit.")
    return re.sub(r"[_.]", "-", found[1].lower()), found[2]


def constraints() -> dict[str, str]:
    """Map each package to its version."""
    project = tomllib.loads((HERE.parent / "pyproject.toml").read_text("utf-8"))["project"]
    lines = (HERE / "constraints.txt").read_text("utf-8").splitlines()
    pins = dict(line.split("==") for line in lines if line and not line.startswith("#"))
    for extra, requirements in project["optional-dependencies"].items():
        if extra not in ("test", "dev"):
            pins |= {name: f"{version}.*" for name, version in map(lower_limit, requirements)}
    pins |= CONTEMPORARIES | dict(map(lower_limit, project["dependencies"]))
    return {name: version for name, version in pins.items() if name not in FOLLOWERS}


if __name__ == "__main__":
    for name, version in constraints().items():
        print(f"{name}=={version}")
