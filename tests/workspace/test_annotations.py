import pandas as pd
import pytest

import edgewise as ew
from tests.graph.study import net


def nodes(workspace):
    return {node.pop("id"): node for node in workspace.query("MATCH (n:Entity) RETURN n")["n"]}


@pytest.fixture(autouse=True)
def _network(workspace):
    workspace.import_(net(("007", "NA"), ("NA", "B")))


def test_values_keep_their_kind_and_add_up(workspace, cli, write):
    write("a.csv", "gene,name,chromosome,gc,code\n007,bond,1,0.5,01\nNA,,2,,02\nlater,x,3,0.25,03\n007,bond,1,0.5,01\n")
    printed = cli("annotate", "a.csv").out
    for fact in ("Annotated 2 nodes", "1 id in no run (later)", "1 repeated row"):
        assert fact in printed
    workspace.annotate(pd.DataFrame({"name": [None, "bee"], "id": ["007", "B"], "chromosome": [7, None]}))
    workspace.import_(net(("later", "B")))
    workspace.annotate(remove="code")
    assert nodes(workspace) == {
        "007": {"name": "bond", "chromosome": 7, "gc": 0.5},
        "NA": {"chromosome": 2},
        "B": {"name": "bee"},
        "later": {"name": "x", "chromosome": 3, "gc": 0.25},
    }
    assert isinstance(nodes(workspace)["NA"]["chromosome"], int)


def test_another_id_column(workspace, write):
    assert "id_" in workspace.annotate(write("a.tsv", "id\tsymbol\nENSG1\tB\n"), id_column="symbol")
    assert nodes(workspace)["B"] == {"id_": "ENSG1"}


@pytest.mark.parametrize("text", ['"","gene","x"\n"1","B","y"\n', '"","x"\n"B","y"\n'])
def test_row_names_as_r_writes_them(workspace, write, text):
    workspace.annotate(write("a.csv", text))
    assert nodes(workspace)["B"] == {"x": "y"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,x\nB,1\nB,2\n", r"a\.csv, line 3.*earlier row"),
        ("id,x\nB,1\n,2\n", r"a\.csv, line 3.*empty"),
        ("id\nB\n", "no values"),
        ("id,_edgewise\nB,1\n", "cannot be a property"),
        ("id,size\nB,large\n", "--remove size"),
        ("id,x\nB,1\nC,2\n1-Mar,3\n", "dates"),
    ],
)
def test_a_mistake_changes_nothing(workspace, write, text, message):
    workspace.annotate(pd.DataFrame({"id": ["NA"], "size": [1]}))
    with pytest.raises(ew.EdgewiseError, match=message):
        workspace.annotate(write("a.csv", text))
    assert nodes(workspace) == {"007": {}, "NA": {"size": 1}, "B": {}}
