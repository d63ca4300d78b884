import runpy
import tomllib

import pytest


def test_a_new_plugin_passes_its_own_tests(cli, install, tmp_path):
    cli("plugin", "new", "my-index")
    root = tmp_path / "my-index"
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    ((name, module),) = project["entry-points"]["edgewise"].items()
    install(name, module=module, folder=root / "src")
    tests = [test for name, test in runpy.run_path(root / "tests" / "test_scorer.py").items() if "test_" in name]
    assert len(tests) == 2
    for test in tests:
        test()
    assert "Dice's index" in cli("score", "my-index", "--help").out


@pytest.mark.parametrize("name", ["../up", "My Index", "2fast", "lambda", "jaccard", "findr", "edgewise"])
def test_a_name_that_cannot_work_writes_nothing(name, cli, tmp_path):
    cli("plugin", "new", name, status=2)
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(cli, write, tmp_path):
    write("README.md", "mine")
    assert "exists already" in cli("plugin", "new", "mine", "--folder", ".", status=2).err
    assert (tmp_path / "README.md").read_text() == "mine"
