import subprocess
import sys

CALLER = """
from callee import helper
from settings import OFFSET
from edgewise.kernels import kernel

@kernel
def outer(x):
    return helper(x) + OFFSET

print(outer(10), sum(outer.stats.cache_hits.values()))
"""


def test_a_change_in_another_file_is_compiled_again(write):
    def run(factor, offset):
        write("callee.py", f"from edgewise.kernels import kernel\n\n@kernel\ndef helper(x):\n    return {factor} * x\n")
        write("settings.py", f"OFFSET = {offset}\n")
        return subprocess.check_output([sys.executable, "-B", write("caller.py", CALLER)], text=True).split()

    assert [run(2, 1), run(2, 1), run(3, 1), run(3, 5)] == [["21", "0"], ["21", "1"], ["31", "0"], ["35", "0"]]
