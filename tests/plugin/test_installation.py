"""edgewise as its users get it: installed outside the checkout, with only the dependencies that it declares."""

import os
import re
import shlex
import shutil
import subprocess
import sys

from tests.support import ROOT

_NOT_SOURCE = shutil.ignore_patterns("__pycache__", ".*_cache")


class CleanEnvironment:
    def __init__(self, folder):
        self.folder, self.venv = folder, folder / "venv"
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {
            "PATH": f"{self.venv / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "VIRTUAL_ENV": str(self.venv),
            "NUMBA_CACHE_DIR": str(folder / "kernels"),
            "UV_NATIVE_TLS": "1",  # trust what the system trusts, as pip does
        }
        if "PIP_INDEX_URL" in self.variables:
            self.variables.setdefault("UV_DEFAULT_INDEX", self.variables["PIP_INDEX_URL"])
        self.run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, self.venv)
        # uv stands in for pip, which takes a minute longer.
        pip = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m uv pip "$@" --python "$VIRTUAL_ENV"\n'
        (self.venv / "bin" / "pip").write_text(pip)
        (self.venv / "bin" / "pip").chmod(0o755)

    def run(self, *words, folder=""):
        (place := self.folder / folder).mkdir(exist_ok=True)
        done = subprocess.run(list(map(str, words)), cwd=place, env=self.variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, *requirements):
        self.run("pip", "install", "--reinstall-package", "edgewise", *requirements)
        # Numba knows a source file by its time and size, so a second installation can reuse the kernels.
        for file in self.venv.glob("lib/*/site-packages/edgewise*/**/*.py"):
            os.utime(file, (1e9, 1e9))


def copy_as_repository(clean):
    source = clean.folder / "source"
    for name in ("src", "plugins", "examples"):
        shutil.copytree(ROOT / name, source / name, ignore=_NOT_SOURCE)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        clean.run(*git, *words, folder=source)
    return source


def follow_tutorial(clean):
    page = (ROOT / "docs" / "tutorials" / "plugin.md").read_text("utf-8")
    commands, (answer,) = (re.findall(f"^```{kind}\n(.*?)^```", page, re.M | re.S) for kind in ("sh", "text"))
    printed = clean.run("bash", "-euc", "".join(commands), folder="tutorial")
    assert "2 passed" in printed and "--alpha" in printed and printed.endswith(answer)


# One test, so that parallel workers do not each build the environment.
def test_the_wheel_and_a_git_url_run_the_demo_and_find_third_party_plugins(tmp_path):
    clean = CleanEnvironment(tmp_path)
    source = copy_as_repository(clean)
    example = source / "examples" / "mutual_information"
    clean.run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, folder=source)
    (wheel,) = tmp_path.glob("edgewise-*.whl")

    clean.install(wheel, example, "pytest")
    assert list(clean.venv.glob("lib/*/site-packages/edgewise/py.typed"))
    assert "REGULATES" in clean.run("edgewise", "demo", folder="from-wheel")
    assert "3 passed" in clean.run("pytest", example / "tests", folder=example)
    follow_tutorial(clean)

    clean.install(f"edgewise @ git+{source.as_uri()}")
    assert "git+file" in clean.run("pip", "freeze")
    assert "REGULATES" in clean.run("edgewise", "demo", folder="from-git")
    assert "Mutual information" in clean.run("edgewise", "scorers")
