"""Networks as the field's programs write them: the ends are found on evidence, or asked for."""

import networkx as nx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import edgewise as ew

PAIRS = [("A", "B"), ("B", "C"), ("C", "A"), ("C", "D")]


def pairs(run, *columns):
    return sorted(map(tuple, run.to_pandas()[["source", "target", *columns]].astype(object).to_numpy().tolist()))


def lines(header, row):
    return "".join([header and f"{header}\n", *(row.format(a=a, b=b, n=n) + "\n" for n, (a, b) in enumerate(PAIRS, 1))])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,gene1,gene2,score", "{n},{a},{b},0.5"),
        ("edge,left,right", "e{n},{a},{b}"),
        ("line,x_gene,y_gene", "{n},{a},{b}"),
        ("id,left,right", "EBI-{n}7,{a},{b}"),
        ("study,tissue,Gene A,Gene B", "s{n},liver,{a},{b}"),
        ("CHR1,SNP1,CHR2,SNP2,P", "1,{a},X,{b},0.5"),
        ("PARTICIPANT_A,INTERACTION_TYPE,PARTICIPANT_B", "{a},binds,{b}"),
        ("subject,predicate,object", "{a},binds,{b}"),
        ("targetGene,regulatoryGene,weight", "{b},{a},0.5"),
        ("TF,target,source", "{a},{b},TRRUST"),
        ("Query Strain ID,Query allele name,Array Strain ID", "{a},x{n},{b}"),
        ("r,left,right", "0.{n},{a},{b}"),
        ("SUID,name,interaction,selected", "{n},{a} (interacts with) {b},interacts with,false"),
        ("", "{a},pp,{b}"),
        ("", "{n},{a},{b},0.5"),
        ("", "{a},{b},Activation,1{n}77"),
    ],
)
def test_the_ends_are_found(header, row, write):
    if row == "{a},pp,{b}":
        with pytest.raises(ew.EdgewiseError, match="--source-column and --target-column, from: column_1"):
            ew.import_(write("n.csv", lines(header, row)), header=False)
    options = {"source_column": "column_1", "target_column": "column_3"} if row == "{a},pp,{b}" else {}
    assert pairs(ew.import_(write("n.csv", lines(header, row)), header=bool(header), **options)) == PAIRS


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        ("study,left,right", "paper{a},{a},{b}", "cannot tell which columns are the ends"),
        ("id,left,comment", "x{b}{a},{a},about {b}", "cannot tell which columns are the ends"),
        ("patient,gene", "{a},{b}", "'patient' looks like samples"),
        ("Hugo_Symbol,Tumor_Sample_Barcode", "{a},TCGA-{b}", "'Tumor_Sample_Barcode' looks like samples"),
    ],
)
def test_without_evidence_the_ends_are_asked_for(header, row, message, write):
    path, (source, target) = write("n.csv", lines(header, row)), header.split(",")[-2:]
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.import_(path, header=True)
    assert len(ew.import_(path, source_column=source, target_column=target)) == 4


@pytest.mark.parametrize("header", ["fromNode,toNode,direction", "Source,Target,Type"])
def test_a_column_may_say_that_edges_are_undirected(header, write):
    assert not ew.import_(write("n.csv", lines(header, "{a},{b},Undirected"))).directed
    assert ew.import_(write("n.csv", lines(header, "{a},{b},Directed"))).directed


SETS = [("S1", "A"), ("S1", "B"), ("S1", "C"), ("S2", "A"), ("S2", "D")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sets.gmt.txt", "S1\tna\tA\tB\tC\nS2\tna\tA\tD\n"),
        ("KEGG_2021.txt", "S1\t\tA,1.0\tB,1.0\tC,0.5\t\nS2\t\tA,1.0\tD,1.0\t\n"),
        ("sets.gmt", "S1\thttp://x\tA\tB\tC\tA\nS2\ttwo words\tA\tD\n"),
        ("sets.csv", "complex,genes\nS1,A; B; C\nS2,A;D\n"),
        ("sets.tsv", "pathway\tsize\tmembers\nS1\t3\tA,B,C\nS2\t2\tA,D\n"),
        ("sets.tsv", "tf\ttargets\nS1\tA,B,C\nS2\tA,D\n"),
        ("sets.gmt", "S1\tna\tA\tB\tC\nS0\tna\nS2\tna\tA\tD\n"),
        ("bare.tsv", "S1\tA;B;C\nS2\tA;D\n"),
        (
            "corum.txt",
            "ComplexID\tComplexName\tOrganism\tsubunits(UniProt IDs)\tGO ID\t"
            "subunits(Gene name syn)\tsubunits(Gene name)\n"
            "1\tS1\tHuman\tP1;P2;P3\tGO:1;GO:2\tx;y;z\tA;B;C\n2\tS2\tHuman\tP1;P4\tGO:1;GO:3\tx;None\tA;D\n",
        ),
    ],
)
def test_sets_of_genes(name, content, write):
    assert pairs(ew.import_(write(name, content))) == SETS


def test_a_quoted_line_break_makes_no_gmt(write):
    text = 'stringId_A\tstringId_B\tremark\ta\tb\tc\td\nA\tB\t"one\ntwo"\t1\t2\t3\t4\nB\tC\tthree\t1\t2\t3\t4\n'
    assert pairs(ew.import_(write("x.tsv", text))) == [("A", "B"), ("B", "C")]


def test_gmt_without_descriptions(write):
    assert len(ew.import_(write("x.gmt", "S1\tA\tB\tC\nS2\tB\tA\tD\n"))) == 6
    run = ew.import_(write("x.gmt", "S1\tA\tB\tC\nS2\tA\tD\tE\n"))
    assert len(run) == 4 and "second field is a description" in run.notes[0]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("source interaction target", "{a} pp {b}"),
        ('"from" "relation" "to"', '"{a}" "pp" "{b}"'),
        ("PARTICIPANT_A\tINTERACTION_TYPE\tPARTICIPANT_B\tINTERACTION_DATA_SOURCE", "{a}\tbinds\t{b}\tReactome"),
    ],
)
def test_sif_with_a_header(header, row, write):
    assert pairs(ew.import_(write("n.sif", lines(header, row)))) == PAIRS


@pytest.mark.parametrize("row", ["{a} pp {b} 0.5", "{a} {b} 0.5"])
def test_sif_with_scores_is_refused(row, write):
    with pytest.raises(ew.EdgewiseError, match="SIF has no scores"):
        ew.import_(write("n.sif", lines("", row)))


@pytest.mark.parametrize(
    "head",
    ["#node1,node2,node1_string_internal_id,experimentally_determined_interaction", ",protein1,protein2,experimental"],
)
def test_older_and_resaved_tables_of_string(head, write):
    row = "{},{},17,0.7,0.9\n" if head[0] == "#" else "1,{},{},0.7,0.9\n"
    path = write("n.csv", f"{head},combined_score\n" + row.format("A", "B") + row.format("B", "A"))
    assert pairs(ew.import_(path, channel="experimental"), "score") == [("A", "B", 0.7)]


def test_graphml_with_a_key_for_each_type_of_one_attribute(tmp_path):
    graph = nx.DiGraph([("A", "B", {"weight": 2.5}), ("B", "C", {"weight": 1}), ("C", "D", {"weight": -999})])
    for edges in (graph, graph.reverse()):
        nx.write_graphml(edges, tmp_path / "n.graphml")
        assert sorted(ew.import_(tmp_path / "n.graphml").to_pandas().score.dropna()) == [1, 2.5]


def test_the_table_of_strings_api(write):
    head = "stringId_A stringId_B preferredName_A preferredName_B ncbiTaxonId score nscore fscore pscore ascore escore"
    rows = ["9606.P1 9606.P2 A B 9606 0.9 0 0 0 0.1 0.7", "9606.P2 9606.P3 B C 9606 0.4 0 0 0 0.4 0"]
    path = write("n.tsv", "\n".join([head, *rows, rows[0]]).replace(" ", "\t"))
    assert pairs(ew.import_(path), "score") == [("A", "B", 0.9), ("B", "C", 0.4)]
    run = ew.import_(path, channel="experimental")
    assert pairs(run, "score") == [("A", "B", 0.7)] and not run.directed


def test_declared_types_survive_import_query_and_export(workspace, tmp_path):
    frame = pd.DataFrame(
        {"source": ["A", "B"], "target": ["B", "C"], "ok": [True, None], "n": [3, 2**60], "version": ["1.10", "1.1"]}
    )
    expected = [("A", "B", True, 3, "1.10"), ("B", "C", None, 2**60, "1.1")]
    graph = nx.DiGraph(
        [("A", "B", {"ok": True, "n": 3, "version": "1.10"}), ("B", "C", {"n": 2**60, "version": "1.1"})]
    )
    nx.write_graphml(graph, tmp_path / "in.graphml")
    run = workspace.import_(frame, name="n", directed=False)
    for suffix in ("graphml", "parquet", "cx2"):
        workspace.export(run, tmp_path / f"out.{suffix}")
    for value in (frame, graph, pl.from_pandas(frame), tmp_path / "in.graphml", *tmp_path.glob("out.*")):
        edges = ew.import_(value).to_arrow().select(["source", "target", "ok", "n", "version"]).to_pylist()
        assert [tuple(edge.values()) for edge in edges] == expected, value
    assert workspace.query("MATCH (a)-[r]->() WHERE r.ok = true RETURN r.n AS n").n.tolist() == [3]


def test_graphml_names_a_value_of_the_wrong_type(write):
    key = '<graphml><key id="k" for="edge" attr.name="n" attr.type="int"/><graph>'
    with pytest.raises(ew.EdgewiseError, match="line 1: 'many' is not of the type int"):
        ew.import_(
            write("n.graphml", f'{key}<edge source="a" target="b"><data key="k">many</data></edge></graph></graphml>')
        )


def test_yeds_labels_name_the_nodes(write):
    node = '<node id="n{}"><data key="d"><y:NodeLabel> </y:NodeLabel><y:NodeLabel>{}<y:Model/>\n</y:NodeLabel>'
    node += "</data></node>"
    nodes = node.format(0, "TP53") + node.format(1, "MDM2")
    content = f'<graphml><key id="d" yfiles.type="x"/><graph>{nodes}<edge source="n0" target="n1"/></graph></graphml>'
    assert pairs(ew.import_(write("n.graphml", content))) == [("TP53", "MDM2")]


def test_any_arrow_frame_is_read_by_its_names():
    frame = pl.DataFrame({"target": [b for _, b in PAIRS], "source": [a for a, _ in PAIRS]})
    arrow = pa.table(frame)
    for value in (frame, frame.lazy(), frame.cast(pl.Categorical), arrow, arrow.to_batches()[0], arrow.to_reader()):
        assert pairs(ew.import_(value)) == PAIRS
    profiles = pl.DataFrame({"gene": [7157, 672], "a": [1, 1], "b": [0, 1]})
    for sources in (7157, [7157], profiles["gene"][:1], profiles[:1], pa.array([7157])):
        assert pairs(ew.score("jaccard", profiles=profiles, sources=sources), "score") == [("7157", "672", 0.5)]


def test_an_index_gives_the_ids_of_annotations(workspace):
    workspace.import_([("7157", "672"), ("A", "B")])
    workspace.annotate(pd.Series({7157: "TP53"}, name="symbol"))
    workspace.annotate(pd.DataFrame({"kind": ["x", "y"], "essential": [True, False]}, ["A", "B"]))
    workspace.annotate(pd.DataFrame({"gene": ["B", "A"], "size": [2, 1]}).sort_values("size"))
    found = workspace.query("MATCH (n:Entity) RETURN n.id AS id, n.symbol AS s, n.essential AS e, n.size AS size")
    found = found.set_index("id")
    assert (found.s["7157"], found.e["A"], found.e["B"], found["size"]["B"]) == ("TP53", True, False, 2)
    with pytest.raises(ew.EdgewiseError, match="no name"):
        workspace.annotate(pd.Series({"A": 1}))


def test_an_option_without_effect_is_noted_when_the_run_is_reused(workspace, write):
    path = write("n.csv", lines("source,target", "{a},{b}"))
    workspace.score("jaccard", network=path)
    for run in (workspace.import_(path, channel="x"), workspace.score("jaccard", network=path, channel="x")):
        assert "--channel had no effect" in "".join(run.notes)
    assert "--channel had no effect" in "".join(
        workspace.score("jaccard", network=run, channel="x", unweighted=True).notes
    )


def test_a_binary_format_is_named(write):
    with pytest.raises(ew.EdgewiseError, match=r"x\.rds is a file of R's"):
        ew.import_(write("x.rds", b"\x1f\x8b\xff"))


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Gene,TF", "{b},{a}"),
        ("Target Gene,Transcription Factor", "{b},{a}"),
        ("tf,confidence,target,mor", "{a},C,{b},-1"),
        ("", "{a},7{n}3,{b},9{n}1"),
    ],
)
def test_regulators_lead_and_neither_grades_nor_ids_are_scores(header, row, write):
    run = ew.import_(write("n.csv", lines(header, row)), header=bool(header))
    assert pairs(run, "score") == [(*pair, 1) for pair in PAIRS]


def test_two_names_of_one_gene_are_no_edge(write):
    rows = "".join(f"{100 + at // 4},G{at // 4},C00{at % 17}\n" for at in range(40))
    with pytest.raises(ew.EdgewiseError, match="cannot tell which columns are the ends"):
        ew.import_(write("n.csv", f"geneId,geneSymbol,diseaseId\n{rows}"))


def test_what_was_shown_not_to_hold_is_no_edge(write):
    mitab = lines("#ID(s) interactor A\tID(s) interactor B\tConfidence value(s)\tNegative", "{a}\t{b}\t-\tfalse")
    mitab = write("intact.txt", f"{mitab}A\tE\tintact-miscore:0.4\ttrue\nA\t-\t-\tfalse\n")
    gaf = "UniProtKB\tP{n}\t{a}\tenables\t{b}\tprotein"
    gaf = write("go.gaf", f"!gaf-version: 2.2\n{lines('', gaf)}UniProtKB\tP9\tA\tNOT|enables\tE\tprotein\n")
    with pytest.raises(ew.EdgewiseError, match="from: column_1"):
        ew.import_(gaf)
    for run in (ew.import_(mitab), ew.import_(gaf, source_column="column_3", target_column="column_5")):
        assert pairs(run) == PAIRS
    assert len(ew.import_(write("signs.csv", lines("source,target,Negative", "{a},{b},true")))) == 4
