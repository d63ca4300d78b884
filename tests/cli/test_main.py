import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import edgewise
from edgewise.contract.registry import registry

EDGES = "source\ttarget\tscore\nA\tB\t0.2\nA\tC\t0.9\nB\tC\t0.5\n"


def python(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, **options)


def test_help_loads_no_numerical_library():
    script = "import sys; from edgewise.cli.main import main; main(['--help']); print(sorted(sys.modules))"
    printed = python(script).stdout
    assert "score" in printed
    assert not [name for name in ("numpy", "pandas", "numba", "pyarrow", "pydantic") if f"'{name}'" in printed]


@pytest.mark.parametrize("name", registry().commands)
def test_every_command_has_help_and_a_python_equal(cli, workspace, name):
    assert f"edgewise {name}" in cli(*name.split(), "--help").out
    assert getattr(workspace, name.replace(" ", "_").replace("-", "_") + "_" * (name == "import")).__doc__


@pytest.mark.parametrize("name", registry().scorer_names)
def test_every_scorer_has_help(cli, name):
    assert "--fdr" in cli("score", name, "--help").out
    assert "Cite:" in cli("scorers", name).out


def test_from_a_file_to_a_filtered_export(cli, write, tmp_path):
    write("edges.tsv", EDGES)
    assert "kept 3 of 3 pairs as BINDS edges" in cli("import", "edges.tsv", "--name", "net", "--type", "BINDS").out
    assert "kept 2 of 3" in cli("filter", "net", "--top", "1", "--name", "best").out
    for name, read in ("x.csv", pd.read_csv), ("x.parquet", pd.read_parquet), ("x.tsv.gz", pd.read_table):
        assert cli("export", "best", name).out == ""
        assert read(tmp_path / name).to_numpy().tolist() == [["A", "C", 0.9], ["B", "C", 0.5]]
    assert {row["name"] for row in json.loads(cli("runs", "--format", "json").out)} == {"net", "best"}


def test_the_workspace_may_be_named_anywhere(cli, write, monkeypatch, tmp_path):
    write("edges.tsv", EDGES)
    cli("--workspace", "one", "import", "edges.tsv", "--name", "first")
    cli("import", "edges.tsv", "--name", "second", "--workspace", "one")
    monkeypatch.setenv("EDGEWISE_WORKSPACE", "one")
    assert len(cli("runs").out.splitlines()) == 3
    assert not (tmp_path / "edgewise-workspace").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("scor", "score"),
        ("score casual", "causal"),
        ("score causal --expression edges.tsv", "--genotypes"),
        ("score coexpression --expression absent.tsv", "absent.tsv does not exist"),
        ("score coexpression --expression edges.tsv --method best", "hist"),
        ("score coexpression --expression edges.tsv --fdr 5", "--fdr 5"),
        ("score coexpression --expression edges.tsv --out no/folder.tsv", "does not exist"),
        ("import edges.tsv --type 'BINDS'", "cannot be a relationship type"),
        ("import edges.tsv --out edges.docx", ".tsv"),
        ("show nothing", "There is no run"),
        ("rm nothing", "There is no run"),
        ("runs --threads 0", "--threads 0"),
    ],
)
def test_a_mistake_gets_one_message(cli, write, words, message):
    write("edges.tsv", EDGES)
    outcome = cli(*words.split(), status=2)
    assert outcome.out == ""
    assert message in outcome.err
    assert "Traceback" not in outcome.err


def test_kernels_compile_once_where_the_package_cannot_be_written_to(tmp_path, write):
    """Files in the place of the __pycache__ folders block writing, even for root."""
    package = shutil.copytree(
        edgewise.__path__[0], tmp_path / "site" / "edgewise", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [package, *package.rglob("*/")]:
        (folder / "__pycache__").touch()
    write("edges.tsv", EDGES)
    script = """
import edgewise as ew, edgewise.engine.top
assert "site" in ew.__file__
ew.Workspace(None, progress=True).filter("edges.tsv", top=1)
"""
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path / "site")}
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | home
    assert "Compiling" in python(script, cwd=tmp_path, env=environment).stderr
    assert "Compiling" not in python(script, cwd=tmp_path, env=environment).stderr


def test_ids_are_printed_in_any_locale(write):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "edgewise", "import", write("alleles.csv", "source,target\nhis3Δ,b\n")]
    assert "his3Δ".encode() in subprocess.check_output(command, env=ascii_only)


def test_a_table_that_goes_to_a_file_is_printed_in_part(cli, write):
    cli("import", write("star.tsv", "source\ttarget\n" + "".join(f"hub\tn{node}\n" for node in range(30))))
    assert cli("neighbours", "hub", "--out", "near.tsv").out.count("hub") == 10
    assert len(pd.read_csv("near.tsv", sep="\t")) == 30


def test_help_lists_commands_by_purpose_and_wraps_prose_to_the_terminal(cli, monkeypatch):
    listing = cli("--help").out
    assert (
        listing.index("Get started") < listing.index(" demo ") < listing.index("Make networks") < listing.index(" dag ")
    )
    assert "Other commands" not in listing
    monkeypatch.setenv("COLUMNS", "400")
    assert "take today's defaults. Imported networks stay" in cli("rerun", "--help").out
    assert ">>>" not in cli("rerun", "--help").out


@pytest.mark.parametrize(
    "job",
    [
        ["simpson", "--network", "pairs.tsv"],
        ["coexpression", "--expression", "genes.tsv"],
        ["correlation-evidence", "--expression", "genes.tsv"],
        ["prior", "--expression", "genes.tsv", "--network", "known.tsv", "--listed", "0.3", "--unlisted", "0.1"],
    ],
)
def test_a_plain_score_does_not_import_pandas(tmp_path, job):
    (tmp_path / "pairs.tsv").write_text("source\ttarget\na\tx\nb\tx\nb\ty\n")
    (tmp_path / "known.tsv").write_text("source\ttarget\na\tb\nb\tc\n")
    values = np.random.default_rng(0).normal(size=(30, 4))
    pd.DataFrame(values, [f"s{row}" for row in range(30)], list("abcd")).to_csv(
        tmp_path / "genes.tsv", sep="\t", index_label="sample"
    )
    script = f"import sys; from edgewise.cli.main import main; print(main({['score', *job]}), 'pandas' in sys.modules)"
    assert python(script, cwd=tmp_path).stdout.endswith("0 False\n")
