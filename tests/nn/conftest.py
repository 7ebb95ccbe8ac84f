import importlib.util
import sys

import pytest

# Without torch only the test of the import itself can run.
if importlib.util.find_spec("torch") is None:
    collect_ignore_glob = ["test_net_*.py"]


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """Use one thread throughout: the networks are tiny, and rounding depends on the count."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
