"""No output replaces an input, and printed commands work."""

import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import edgewise as ew

EDGES = "source\ttarget\tnote\nA\tx\tkeep me\nB\tx\t\nB\ty\t\n"


def test_a_command_does_not_write_over_its_own_input(cli, write, tmp_path):
    path = write("n.tsv", EDGES)
    (tmp_path / "link.tsv").symlink_to(path)
    (tmp_path / "hard.tsv").hardlink_to(path)
    for out in ("n.tsv", str(path), f"../{tmp_path.name}/n.tsv", "link.tsv", "hard.tsv"):
        for words in (["import", "n.tsv"], ["score", "jaccard", "--network", "link.tsv"]):
            assert "is an input of this command" in cli(*words, "--out", out, status=2).err
    with pytest.raises(ew.EdgewiseError, match="is an input of this command"):
        ew.score("jaccard", network=path, out=path)
    assert path.read_text() == EDGES


def test_an_export_does_not_write_over_the_input_of_a_run(workspace, write, tmp_path):
    path = write("n.tsv", EDGES)
    scored, other = workspace.score("jaccard", network=path), workspace.import_([("p", "q")])
    for run, export in ((scored, workspace.export), (other, workspace.export), (ew.import_(path), ew.export)):
        with pytest.raises(ew.EdgewiseError, match="is an input of the run"):
            export(run, path)
    moved = path.rename(tmp_path / "moved.tsv")
    edited = write("n.tsv", EDGES + "C\tz\t\n")
    for file in (moved, edited):
        with pytest.raises(ew.EdgewiseError, match="is an input of the run"):
            workspace.export(scored, file)
    assert moved.read_text() == EDGES and edited.read_text().startswith(EDGES)
    with pytest.raises(ew.EdgewiseError, match="belongs to the workspace"):
        workspace.export(scored, next(workspace.path.glob("runs/*/edges.parquet")))


def test_no_output_replaces_the_input_of_a_command_that_makes_no_run(cli, workspace, write, tmp_path):
    run = workspace.import_(write("n.tsv", EDGES), name="net")
    texts = {"genes.tsv": "id\tfamily\nA\tTF\n", "sets.tsv": "set\tgene\nS\tx\nS\ty\n", "odd.svg": "id\tn\nA\t1\n"}
    genes, sets, odd = (write(name, text) for name, text in texts.items())
    cli("annotate", "genes.tsv")
    workspace.annotate(odd)
    workspace.enrich(run, sets)
    for words in (["export", "net", "genes.tsv"], ["runs", "--out", "sets.tsv"], ["plot", "degrees", "net", "odd.svg"]):
        assert "is an input of an earlier command" in cli(*words, status=2).err
    assert [file.read_text() for file in (genes, sets, odd)] == list(texts.values())
    for file in (genes.rename(tmp_path / "moved.tsv"), write("sets.tsv", "edited")):
        with pytest.raises(ew.EdgewiseError, match="is an input of an earlier command"):
            workspace.export(run, file)
    workspace.export(run, genes)


def test_an_export_can_be_repeated(workspace, tmp_path):
    one, other = workspace.import_([("a", "b")]), workspace.import_([("p", "q")])
    for run in (other, one, one):
        workspace.export(run, tmp_path / "out.tsv")
    workspace.import_(tmp_path / "out.tsv", type="AGAIN")
    workspace.export(one, tmp_path / "out.tsv")
    assert "a\tb" in (tmp_path / "out.tsv").read_text()


def test_the_printed_commands_of_runs_named_with_a_dash_repeat_them(cli, write):
    write("n.tsv", EDGES)
    cli("import", "n.tsv", "--name=-x")
    cli("filter", "--top", "1", "--name=-y", "--", "-x")
    cli("score", "jaccard", "--network=-y", "--name=-z")
    commands = [line.partition("repeat with: ")[2] for line in cli("show", "--", "-z").out.splitlines()]
    names = [cli(*shlex.split(command)[1:]).out.partition(":")[0] for command in commands if command]
    assert names == ["-z", "-y", "-x"]


def test_a_file_that_the_first_release_annotated_with_is_known_by_its_content(write, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "workspace/format-1/every-scorer.zip", tmp_path)
    old, text = ew.Workspace(tmp_path / "workspace"), "gene\tfamily\ng000\tTF\ng001\tkinase\n"
    # Like that release, this leaves the values in the workspace and no word of a file.
    old.annotate(pd.DataFrame({"id": ["g000", "g001"], "family": ["TF", "kinase"], "score": [1, 2]}))
    with pytest.raises(ew.EdgewiseError, match="is an input of `annotate`"):
        old.export("known", file := write("genes.tsv", text))
    assert file.read_text() == text
    old.export("known", write("others.tsv", "gene\tfamily\nTP53\tTF\n"))
    old.export("known", write("edges.tsv", "source\ttarget\tscore\ng000\tg001\t1\n"))
    with pytest.raises(ew.EdgewiseError, match="is an input of `annotate`"):
        old.export("known", write("gaps.csv", "gene,family,score,empty\ng000,TF,1,\n"))
    for name in ("empty.tsv", "again.parquet", "again.xlsx", "again.graphml"):
        for run in ("known", ew.import_([("a", "b")])):
            (tmp_path / name).touch()
            old.export(run, tmp_path / name)
    for kind in ("degrees", "neighbourhood"):
        old.plot(kind, "known", tmp_path / "again.png")
