"""The option ``--draws``, for tests that redraw their data, and the tables that it prints."""

from argparse import ArgumentTypeError

import pytest


def positive(text):
    if int(text) < 1:
        raise ArgumentTypeError("must be at least 1")
    return int(text)


def pytest_addoption(parser):
    parser.addoption(
        "--draws",
        type=positive,
        help="redraw each coverage test's data this often, and not only until it is settled, "
        "and print the failure rates",
    )


@pytest.fixture(scope="session")
def draws(pytestconfig):
    """Give the number of redraws, or None for the sequential test of `redrawing`."""
    return pytestconfig.getoption("draws")


@pytest.fixture
def table_row(request):
    """Give a function that adds a row, as a dict of texts, to the table with some title."""
    # A test's properties travel with its report, and so come back from other processes.
    return lambda title, row: request.node.user_properties.append(("table_row", (title, row)))


def pytest_terminal_summary(terminalreporter, config):
    if config.getoption("draws") is None:
        return
    tables = {}
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            for name, value in getattr(report, "user_properties", ()):
                if name == "table_row":
                    tables.setdefault(value[0], []).append(value[1])
    for title, rows in sorted(tables.items()):
        terminalreporter.section(title)
        lines = [list(rows[0]), ["---"] * len(rows[0]), *sorted(list(r.values()) for r in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            terminalreporter.line(f"| {' | '.join(map(str.ljust, line, widths))} |")
