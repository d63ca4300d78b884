"""Files as people save them give the clean file's result, or a message that names the cause."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import edgewise as ew
from edgewise.plugin import MatrixInput, Reading, TableInput, read_inputs, shared_samples
from tests.forms import FORMS, text, workbook

GENES = ["NA", "nan", "007", "1e3", "imp2'", "dur1,2", 'say "x"', "Ünï"]
SAMPLES = ["s1", "s 2", "s3"]
VALUES = np.array([[gene * 1.25 - sample * 1000.5 for sample in range(3)] for gene in range(8)])
VALUES[2, 1] = np.nan
MATRIX = [["gene", *SAMPLES], *([gene, *row] for gene, row in zip(GENES, VALUES.tolist(), strict=True))]
EDGES = [["source", "target", "score"], *([gene, GENES[row - 1], row + 0.5] for row, gene in enumerate(GENES))]


def matrices(reading=None, labels=False, **values):
    declared = [TableInput(name, "") if name == "table" else MatrixInput(name, "", labels=labels) for name in values]
    return read_inputs(declared, values, Reading(**reading or {}), None)


def matrix(value, labels=False, **reading):
    return matrices(reading, labels, x=value)["x"]


def assert_is_the_matrix(found):
    assert (found.variables, found.samples) == (GENES, SAMPLES)
    np.testing.assert_array_equal(found.values, VALUES)


@pytest.mark.parametrize("name", FORMS)
def test_a_matrix_in_any_form(write, name):
    found = matrix(write(name, FORMS[name](MATRIX)))
    assert_is_the_matrix(found)
    assert found.digest() == matrix(pd.DataFrame(VALUES.T, SAMPLES, GENES)).digest()


@pytest.mark.parametrize("name", FORMS)
def test_an_edge_list_in_any_form(write, name):
    assert ew.import_(write(name, FORMS[name](EDGES))).to_pandas().to_numpy().tolist() == EDGES[1:]


def test_rs_header_that_is_one_cell_short(write):
    assert_is_the_matrix(matrix(write("r.tsv", text([SAMPLES, *MATRIX[1:]])), variables="rows"))
    numbered = [EDGES[0], *([str(number), *row] for number, row in enumerate(EDGES[1:], 1))]
    assert ew.import_(write("r.txt", text(numbered, " "))).to_pandas().to_numpy().tolist() == EDGES[1:]


def test_a_row_of_dashes_without_an_id_is_skipped(write):
    assert_is_the_matrix(matrix(write("x.tsv", text([MATRIX[0], ["", "-", "-", "-"], *MATRIX[1:]]))))


def test_which_way_a_matrix_lies(write):
    turned = [list(column) for column in zip(*MATRIX, strict=True)]
    by_sample = write("a.tsv", text([["Sample ID", *GENES], *turned[1:]]))
    unnamed, misnamed = write("b.tsv", text([["", *GENES], *turned[1:]])), write("c.tsv", text(turned))
    assert_is_the_matrix(matrix(by_sample))
    assert_is_the_matrix(matrix(unnamed, variables="columns"))
    assert_is_the_matrix(matrices(x=misnamed, other=pd.DataFrame({"age": [1, 2, 3]}, SAMPLES))["x"])
    assert_is_the_matrix(matrices(x=misnamed, table=pd.DataFrame({"gene": GENES[:2]}))["x"])
    with pytest.raises(ew.EdgewiseError, match=r"b\.tsv: cannot tell whether.*--variables rows"):
        matrix(unnamed)


def test_a_transposed_frame_is_named():
    frame = pd.DataFrame(VALUES.T, SAMPLES, GENES)
    with pytest.raises(ew.EdgewiseError, match="transposed"):
        shared_samples([matrix(frame), matrix(frame.T)], print)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("gene\ts1\ts2\n", "a header but no rows"),
        ("gene\ts1\ts2\nA\t1\t2\n\nB\t3\tlow\n", r"line 4 \(B\), column 's2': 'low' is not a number"),
        ("gene\ts1\ts2\nA\t1\t-Inf\n", r"line 2 \(A\), column 's2': the value is infinite"),
        ("gene\ts1\ts2\nA\t1\t2\nB\t1\t2\nC\t3\nD\t1\t2\n", "line 4: 2 cells where the table has 3"),
        ("gene\ts1\ts2\nA\t1\t2\nB\t1\t2\nA\t3\t4\n", r"duplicate variable ids: A \(A is number 1, 3\)"),
        ("gene\ts1\ts1\nA\t1\t2\n", "duplicate sample ids: s1"),
        ("gene\ts1\ts2\nA\t1\t2\n\t3\t4\n", "line 3: the row has values but no id"),
        ("gene\ts1\ts2\nA\t1\t2\n2-Sep\t3\t4\nB\t1\t1\n", "2-Sep look like gene names .* dates"),
        ("gene\ts1\ts2\nA\t1,234\t2\n", "'1,234' could have a decimal mark or a thousands separator"),
        ("gene\ts1\ts2\nA\t1,234.5\t2\n", "has thousands separators"),
        ("gene\ts1\ts2\nA\t1\t2\nTotal\t1\t2\n", "line 3: 'Total' looks like a summary"),
        ("gene;s1;s2\nA;1.234;2,5\n", "'1.234' could have a decimal mark or a thousands separator"),
        ("gene\ts1\ts2\nCaf\xe9\t1\t2\n".encode("cp1252"), "not UTF-8"),
        ("g1\tg2\tg3\n0.5\t1\t2\n1.5\t1\t2\n", "holds measurements such as 0.5, where ids are expected"),
    ],
)
def test_a_bad_matrix_names_file_and_cause(write, content, message):
    with pytest.raises(ew.EdgewiseError, match=rf"bad\.tsv.*{message}"):
        matrix(write("bad.tsv", content), variables="rows")


def test_a_fault_far_down_a_file_is_found_and_placed(write):
    rows = "".join(f"a{row}\tb{row}\t{row}\n" for row in range(200_000))
    for last, message in (("x\ty\thigh\n", "line 200002, column 'score'"), ("x\ty\n", "line 200002: 2 cells")):
        with pytest.raises(ew.EdgewiseError, match=message):
            ew.import_(write("long.tsv", f"source\ttarget\tscore\n{rows}{last}"))
    whole = write("cut.tsv.gz", f"source\ttarget\tscore\n{rows}")
    whole.write_bytes(whole.read_bytes()[:-5000])
    with pytest.raises(ew.EdgewiseError, match=r"cut\.tsv\.gz cannot be read"):
        ew.import_(whole)


def test_an_unclosed_quote_swallows_no_rows(write):
    rows = "".join(f"a{row}\tb{row}\tok\n" for row in range(100))
    with pytest.raises(ew.EdgewiseError, match="line 102"):
        ew.import_(write("quote.tsv", f'source\ttarget\tremark\n{rows}x\ty\t"odd\n{rows}'))


def test_dates_can_be_kept_and_a_workbooks_are_found(write):
    rows = [["gene", "s1"], ["A", 1], [pd.Timestamp("2024-03-01").to_pydatetime(), 2], ["B", 3]]
    with pytest.raises(ew.EdgewiseError, match="2024-03-01"):
        matrix(write("dates.xlsx", workbook(rows)))
    assert matrix(write("dates.xlsx", workbook(rows)), keep_dates=True).variables == ["A", "2024-03-01", "B"]


def test_labels_are_coded_and_a_stray_word_is_not(write):
    found = matrix(write("c.csv", "sample,age,site\na,1,north\nb,2,\nc,3,east\nd,4,north\n"), labels=True)
    assert found.levels == {"site": ["east", "north"]}
    np.testing.assert_array_equal(found.design(list("abcd")), [[1, 1], [2, np.nan], [3, 0], [4, 1]])
    with pytest.raises(ew.EdgewiseError, match=r"line 3 \(b\), column 'age': 'old'"):
        matrix(write("c.csv", "sample,age\na,1\nb,old\nc,3\n"), labels=True)


def test_a_headerless_edge_list_loses_no_edge(write):
    assert len(ew.import_(write("a.tsv", "A\tB\nB\tC\n"))) == 2
    assert ew.import_(write("b.tsv", "A\tB\t0.5\nC\tD\t1\n")).to_pandas().score.tolist() == [0.5, 1]
    with pytest.raises(ew.EdgewiseError, match="--header or --no-header"):
        ew.import_(write("c.tsv", "TP53\tMDM2\nEGFR\tGRB2\n"))


NAMES = (
    st.text("abNA01e.'\"-_ ,;#é", min_size=1, max_size=6).map(str.strip).filter(lambda name: name and name[0] != "'")
)


@given(
    names=st.lists(NAMES, min_size=2, max_size=8, unique=True),
    numbers=st.lists(st.floats(-1e12, 1e12), min_size=8, max_size=8),
    separator=st.sampled_from("\t,;"),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_any_ids_and_numbers_survive(tmp_path_factory, names, numbers, separator, end):
    rows = [[name, names[row - 1], numbers[row]] for row, name in enumerate(names)]
    path = tmp_path_factory.mktemp("any") / "edges.txt"
    path.write_bytes(text([EDGES[0], *rows], separator, end=end).encode())
    assert ew.import_(path, missing="^-9,^-99,^-999,^-9999").to_pandas().to_numpy().tolist() == rows


def test_a_matrix_and_a_list_of_pairs_are_not_taken_for_each_other(write):
    values = np.random.default_rng(0).random((8, 5))
    for cells in (values, (values > 0.5).astype(int)):
        matrix = pd.DataFrame(cells).rename(index="tf{}".format, columns="g{}".format)
        for value in (matrix, write("matrix.csv", matrix.to_csv())):
            with pytest.raises(ew.EdgewiseError, match="looks like a matrix"):
                ew.import_(value)
    entrez = pd.DataFrame(values[:, :4], columns=["a", "b", "r", "p"]).assign(a=range(8), b=range(7157, 7165))
    assert len(ew.import_(entrez)) == 8
    with pytest.raises(ew.EdgewiseError, match="Give it as --network"):
        ew.score("jaccard", profiles=write("pairs.csv", "tf,target\nA,x\nA,y\nB,x\n"))


@pytest.mark.parametrize("options", [{}, {"sep": "\t", "lineterminator": "\r\n", "na_rep": "NA"}, {"quoting": 2}])
def test_a_wide_matrix_reads_as_pandas_wrote_it(options, write, monkeypatch):
    monkeypatch.setattr("edgewise.inputs.text.delimited._VERY_WIDE", 200)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(70, 210))).mask(random.random((70, 210)) < 0.2)
    frame = frame.rename(index="s {}".format, columns="g{}".format).rename_axis("sample")

    def read(frame, tail="\n"):
        file = write("wide.txt", (frame.to_csv(**options) + tail).encode())
        return read_inputs([MatrixInput("x", "")], {"x": file}, Reading(), None)["x"]

    for one in (frame, frame.rename(index={"s 66": 'a,"b'})):
        matrix = read(one)
        assert (matrix.samples, matrix.variables) == (list(one.index), list(one.columns))
        np.testing.assert_array_equal(matrix.values.T, one)
    with pytest.raises(ew.EdgewiseError, match="line 72: 1 cell where"):
        read(frame, "s70\n")
    for cell, problem in (("high", "not a number"), (np.inf, "infinite")):
        spoilt = frame.astype({"g7": object})
        spoilt.loc["s 68", "g7"] = cell
        with pytest.raises(ew.EdgewiseError, match=rf"line 70 \(s 68\), column 'g7'.*{problem}"):
            read(spoilt)


LIGHT = """
import sys
from edgewise.plugin import GenotypesInput, MatrixInput, Reading, TableInput, read_inputs
from edgewise.inputs.declared import EdgeListInput
kinds = [MatrixInput("x", ""), MatrixInput("c", "", labels=True), TableInput("t", ""), EdgeListInput("n", "")]
kinds.append(GenotypesInput("g", ""))
for dataset in read_inputs(kinds, dict(zip("xctng", sys.argv[1:])), Reading(), None).values():
    dataset.digest()
print(*{"numba", "pandas", "scipy"} & set(sys.modules))
"""


def test_reading_small_tables_imports_nothing_heavy(write):
    files = [
        write("x.tsv", "gene\tchr\tstart\ta\tb\tc\nA\t1\t5\t1\t2\tNA\n\t\t\t\t\t\nB\t2\t7\t-999\t1\t3\n"),
        write("c.csv", "sample,age,site\na,1,north\nb,-9,\nc,3,east\n"),
        write("t.csv", "name;dose;kind\nx;0,5;-9\ny;;low\n"),
        write("n.txt", "gene1 gene2  score\nA B 1\nB C -999\n"),
        write("g.csv", "sample,m1,m2\na,0,1\nb,2,9\nc,1,1\n"),
    ]
    assert subprocess.check_output([sys.executable, "-c", LIGHT, *files], text=True).split() == []
