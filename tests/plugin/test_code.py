"""Any edit that could change a score changes the digest."""

import importlib
import shutil
import subprocess
import sys

import pytest

from edgewise.contract.code import _source_of, code_digest
from tests.support import ROOT

CELL = """
import functools, dataclasses, numba, numpy as np, pandas as pd
LIMIT, NESTED, WEIGHTS, TABLE = 1, [1, [2]], np.array([3.0]), pd.Series({"a": 4})

@dataclasses.dataclass
class Settings:
    depth: int

    @property
    def twice(self):
        return 2 * self.depth

@functools.cache
def cached():
    return 5

@numba.jit
def compiled(v):
    return v + 6

SETTINGS, bound = Settings(7), functools.partial(max, 8)

def make(offset):
    def f(x, y, *, k=9):
        return [LIMIT, NESTED, WEIGHTS, TABLE, SETTINGS, cached(), compiled(x), bound(y), offset, np.sin(x), f]
    return f

f = make(10)
"""


def digest_of(source):
    notebook = {"__name__": "__main__"}
    exec(source, notebook)
    return code_digest(notebook["f"])


def test_running_a_cell_again_or_adding_a_comment_changes_nothing():
    assert digest_of(CELL) == digest_of("# a comment\nUNUSED = 1\n" + CELL)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 1, [", "= 2, ["),
        ("[1, [2]]", "[[1], 2]"),
        ("3.0", "3.5"),
        ('"a": 4', '"a": 5'),
        ("2 * self", "3 * self"),
        ("return 5", "return 6"),
        ("v + 6", "v - 6"),
        ("Settings(7)", "Settings(8)"),
        ("max, 8", "min, 8"),
        ("k=9", "k=0"),
        ("make(10)", "make(11)"),
        ("np.sin", "np.cos"),
    ],
)
def test_an_edit_in_a_notebook(old, new):
    assert digest_of(CELL.replace(old, new)) != digest_of(CELL)


def test_an_edit_in_a_package_before_and_after_it_is_loaded(tmp_path, monkeypatch):
    package = tmp_path / "edited_package"
    package.mkdir()
    (package / "__init__.py").write_text("from . import helpers\ndef f(x, y):\n    return helpers.g()")
    (package / "helpers.py").write_text("def g():\n    return 1")
    (package / "later.py").write_text("K = 1")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited_package")
    digests = [code_digest(module.f)]
    for name, text in [("later.py", "K = 22"), ("helpers.py", "def g():\n    return 22")]:
        (package / name).write_text(text)
        digests.append(code_digest(module.f))
    importlib.reload(module.helpers)
    digests.append(code_digest(module.f))
    del sys.modules["edited_package"], sys.modules["edited_package.helpers"]
    assert len(set(digests)) == 4


def test_an_instance_s_attributes_count():
    class Mine:
        def __init__(self, alpha):
            self.alpha = alpha

    assert code_digest(Mine(1)) == code_digest(Mine(1)) != code_digest(Mine(2))


@pytest.mark.parametrize("helper", ["inner_helper", "wave"])  # The second shadows a standard module.
def test_an_edit_to_a_helper_that_is_imported_inside_the_function(tmp_path, monkeypatch, helper):
    monkeypatch.syspath_prepend(tmp_path)
    digests = []
    for value in 1, 22:
        (tmp_path / f"{helper}.py").write_text(f"def g():\n    return {value}")
        importlib.invalidate_caches()
        digests += [digest_of(f"def f(x, y):\n    from {helper} import g\n    return g()") for _ in range(2)]
        del sys.modules[helper]
    assert digests[0] == digests[1] != digests[2] == digests[3]


def test_code_in_a_file_counts_by_its_source_and_not_its_bytecode(tmp_path):
    (file := tmp_path / "script.py").write_text("def f(x, y):\n    return x[1:] + 1  # a comment")
    scope = {"__name__": "__main__"}
    exec(compile(file.read_text(), file, "exec"), scope)
    assert _source_of(scope["f"].__code__) == "def f(x, y):\n    return x[1:] + 1"
    before = code_digest(scope["f"])
    file.write_text("def f(x, y):\n    return x[1:] + 22")
    edited_but_not_loaded = code_digest(scope["f"])
    exec(compile(file.read_text(), file, "exec"), scope)
    assert code_digest(scope["f"]) not in (before, edited_but_not_loaded)


SCRIPT = """
import dataclasses, numpy as np
from edgewise.contract.code import code_digest

@dataclasses.dataclass
class Settings:
    steps: tuple = (1, 2)

def f(x: np.ndarray, y, names={"a", "b", "c"}):
    return sum([step * x[1:] for step in Settings().steps])

print(code_digest(f))
"""


def test_the_digest_of_a_script_is_the_same_in_every_process_and_python(write):
    """`make test-newest` runs this under another Python than that of `make test`, which is the second here."""
    pythons = [sys.executable, shutil.which(ROOT / ".venv/bin/python") or sys.executable]
    first, second = (subprocess.check_output([python, write("script.py", SCRIPT)]) for python in pythons)
    assert first == second
