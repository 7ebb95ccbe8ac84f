"""Run the ``python`` blocks of Markdown pages, and check the output that the pages show.

A page's blocks share their variables, and a folder that holds only ``examples``. What a block
prints must stand in a ``text`` block right after it. Words must agree exactly. Numbers may differ
a little, since rounding differs between machines.
"""

import argparse
import re
import sys
import traceback
from contextlib import chdir, redirect_stdout
from decimal import Decimal
from difflib import unified_diff
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(
    r"^```python\n(?P<code>.*?)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?", re.MULTILINE | re.DOTALL
)
NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]\d+)?)")
TOLERANCE = Decimal("0.03")


def close(shown: Decimal, real: Decimal) -> bool:
    """Allow a share of the number or, in a fraction, one unit of its last digit."""
    last_digit = Decimal(1).scaleb(min(int(shown.as_tuple().exponent), 0)) % 1
    return abs(shown - real) <= max(TOLERANCE * shown, last_digit)


def agree(shown: str, real: str) -> bool:
    """Compare two outputs. Spaces do not count, since a number's width moves them."""
    a, b = (NUMBER.split(" ".join(text.split())) for text in (shown, real))
    return a[::2] == b[::2] and all(map(close, map(Decimal, a[1::2]), map(Decimal, b[1::2])))


def passes(page: Path, update: bool) -> bool:
    """Run one page. With `update`, write the real outputs into it."""
    text = page.read_text(encoding="utf-8")
    # Pickles and dataclasses look a class up in its module.
    module = sys.modules["page"] = ModuleType("page")
    stale = []

    def run(block: re.Match[str]) -> str:
        # The blank lines make a traceback's line numbers the page's.
        line = text.count("\n", 0, block.start("code"))
        with redirect_stdout(StringIO()) as printed:
            exec(compile("\n" * line + block["code"], page, "exec"), vars(module))
        shown, real = block["shown"] or "", printed.getvalue()
        if not update and not agree(shown, real):
            stale.append(line)
            lines = (shown.splitlines(), real.splitlines())
            print(*unified_diff(*lines, f"{page}:{line}", "real", lineterm=""), sep="\n")
        return f"```python\n{block['code']}```\n" + (real and f"\n```text\n{real}```\n")

    if len(BLOCK.findall(text)) != text.count("```py"):
        print(f"{page}: a block would not be run. Mark it python, and do not indent it.")
        return False
    try:
        with TemporaryDirectory() as folder, chdir(folder):
            Path("examples").symlink_to(ROOT / "examples")
            refreshed = BLOCK.sub(run, text)
    except Exception:
        traceback.print_exc()
        return False
    if update:
        page.write_text(refreshed, encoding="utf-8")
    return not stale


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="by default, every page")
    parser.add_argument("--update", action="store_true", help="rewrite the outputs that are shown")
    args = parser.parse_args()
    failed = []
    for page in args.pages or sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]):
        print(f"-- {page}", flush=True)
        if not passes(page.resolve(), args.update):
            failed.append(str(page))
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
