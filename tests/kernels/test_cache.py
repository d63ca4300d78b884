import os
import subprocess
import sys

import pytest

from tests.support import ROOT

CALLER = """
from callee import helper
from settings import OFFSET
from edgewise.kernels import kernel

@kernel
def outer(x):
    return helper(x) + OFFSET

print(outer(10), sum(outer.stats.cache_hits.values()))
"""


WITHOUT_PRIVATE_PARTS = "import sys; sys.modules['edgewise.kernels.machine_code'] = None"
WITH_OTHER_PRIVATE_PARTS = "import edgewise.kernels.machine_code as used; used.rtsys = None"


@pytest.mark.parametrize("numba", ["", WITHOUT_PRIVATE_PARTS, WITH_OTHER_PRIVATE_PARTS])
def test_a_change_in_another_file_is_compiled_again(write, numba):
    script = write("caller.py", numba + CALLER)

    def run(factor, offset):
        write("callee.py", f"from edgewise.kernels import kernel\n\n@kernel\ndef helper(x):\n    return {factor} * x\n")
        write("settings.py", f"OFFSET = {offset}\n")
        return subprocess.check_output([sys.executable, "-B", script], text=True).split()

    assert [run(2, 1), run(2, 1), run(3, 1), run(3, 5)] == [["21", "0"], ["21", "1"], ["31", "0"], ["35", "0"]]


VARIED = """
import sys
import numpy as np
from edgewise.kernels import kernel

@kernel
def varied(words, values):
    np.random.seed(1)
    lengths = {}
    for word in words:
        lengths[word] = len(word)
    return lengths["gene"], np.linalg.solve(values, values @ np.ones(2)).sum(), np.random.random() < 1

@kernel
def plain(x):
    return np.full(3, x).sum()

print(plain(2), "numba.np.npyimpl" in sys.modules, *varied(("gene", "drug"), np.diag([2.0, 4.0])))
"""


def test_cached_kernels_run_without_the_compiler(write):
    script = write("varied.py", VARIED)
    compiled, cached = (subprocess.check_output([sys.executable, "-B", script], text=True).split() for _ in range(2))
    assert compiled == ["6", "True", "4", "2.0", "True"]
    assert cached == ["6", "False", "4", "2.0", "True"]


SCAN = """
import numpy as np, edgewise
from tests.cases import CASES
print(edgewise.score("gxe", **CASES["gxe"](np.random.default_rng(0))).edges(["score", "effect", "se"]).to_pydict())
"""


def test_the_run_that_compiles_gives_the_same_digits_as_later_ones(tmp_path):
    empty_cache = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, later = (subprocess.check_output([sys.executable, "-c", SCAN], cwd=ROOT, env=empty_cache) for _ in range(2))
    assert first == later


RENAMED = """
from collections import namedtuple
from edgewise.kernels import kernel

NAME = namedtuple("NAME", "value")

@kernel
def twice(holder):
    return 2 * holder.value

print(twice(NAME(4)))
"""


def test_a_cache_that_names_a_lost_type_is_made_again(write):
    for name in ("Before", "After"):
        script = write("renamed.py", RENAMED.replace("NAME", name))
        assert subprocess.check_output([sys.executable, "-B", script], text=True).split() == ["8"]


READER = """
import settings
from settings import STEPS
from edgewise.kernels import kernel

@kernel
def read():
    return STEPS[1] + settings.TABLE[0]

print(read())
"""


UNDER_PYTHONS_PREFIX = "import numba, os, sys; sys.prefix = os.path.dirname(sys.path[0])"


@pytest.mark.parametrize(("place", "name"), [("", "settings"), (UNDER_PYTHONS_PREFIX, "settings"), ("", "wave")])
def test_an_edited_tuple_or_array_in_another_module_is_compiled_again(write, place, name):
    script, printed = write("reader.py", place + READER.replace("settings", name)), []
    for step, entry in (1, 10), (2, 10), (2, 20):
        write(f"{name}.py", f"import numpy\nSTEPS, TABLE = (0, {step}), numpy.array([{entry}])\n")
        printed += subprocess.check_output([sys.executable, "-B", script], text=True).split()
    assert printed == ["11", "12", "22"]


def test_an_edited_constant_deep_in_a_package_is_compiled_again(write, tmp_path):
    (tmp_path / "lab").mkdir()
    write("lab/__init__.py", "")
    source = "import lab.settings\nfrom edgewise.kernels import kernel\nprint(kernel(lambda: lab.settings.K)())"
    script, printed = write("deep.py", source), []
    for value in 1, 22:
        write("lab/settings.py", f"K = {value}")
        printed += subprocess.check_output([sys.executable, "-B", script], text=True).split()
    assert printed == ["1", "22"]


SPEAKING = """
import sys
import numpy as np
from edgewise.kernels import kernel

@kernel
def inner(values):
    print(values.min())
    raise ValueError(values.max())

@kernel
def outer(values):
    inner(values)

try:
    outer(np.arange(3))
except ValueError as error:
    print(error, "scipy.linalg" in sys.modules)
"""


def test_a_cached_callee_can_print_and_raise_without_scipy(write):
    script = write("speaking.py", SPEAKING)
    compiled, cached = (subprocess.check_output([sys.executable, "-B", script], text=True).split() for _ in range(2))
    assert (compiled[:2], cached) == (["0", "2"], ["0", "2", "False"])
