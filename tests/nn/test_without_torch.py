import subprocess
import sys

PROGRAM = """
import sys

class NoTorch:
    def find_spec(self, name, path=None, target=None):
        if name == "torch":
            raise ModuleNotFoundError("No module named 'torch'", name=name)

sys.meta_path.insert(0, NoTorch())
from skpacbayes import *
print("package imported")
try:
    import skpacbayes.nn
except ImportError as error:
    print(error)
"""


def test_package_imports_without_torch_and_nn_says_how_to_install_it():
    run = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert "package imported" in run.stdout, run.stderr
    assert 'pip install ".[torch]"' in run.stdout
