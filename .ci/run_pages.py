"""Run the ``python`` blocks of Markdown pages: one process and one empty folder for each page.

A page's blocks share their variables. A block that is marked ``py`` is shown but not run.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def code_of(page: Path) -> str:
    """Blank out all but the code, so that a traceback's line numbers are the page's."""
    lines, indent = [], None
    for line in page.read_text(encoding="utf-8").splitlines():
        if line.strip().startswith("```"):
            indent = line.index("`") if line.split()[0] == "```python" else None
            lines.append("")
        else:
            lines.append("" if indent is None else line[indent:])
    return "\n".join(lines)


def passes(page: Path) -> bool:
    """Run one page, and show its output only if it fails."""
    code = code_of(page)
    if not code.strip():
        return True
    print(f"-- {page}", flush=True)
    with TemporaryDirectory() as folder:
        # The prefix keeps dask.md from hiding the package dask.
        script = Path(folder, f"page_{page.stem}.py")
        script.write_text(code, encoding="utf-8")
        result = subprocess.run([sys.executable, script], cwd=folder, stdout=subprocess.PIPE)
    if result.returncode:
        print(result.stdout.decode(errors="replace"), flush=True)
    return not result.returncode


if __name__ == "__main__":
    failed = [name for name in sys.argv[1:] if not passes(Path(name))]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
