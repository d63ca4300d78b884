"""Matrices as the field's programs write them: only the measurements are read, and the rest is named."""

import struct
import zlib

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pytest
from scipy import sparse

import edgewise as ew
from tests.forms import workbook, zipped
from tests.inputs.test_tables import matrices, matrix

RANDOM = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    RANDOM.poisson(np.exp(RANDOM.normal(4, 1.5, (80, 1))) * RANDOM.uniform(0.6, 1.6, 8)),
    index=[f"G{gene}x" for gene in range(80)],
    columns=[f"lib_{sample}.bam" for sample in range(8)],
)
GENES, SAMPLES = list(COUNTS.index), list(COUNTS.columns)


def text(rows, separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def table(head, describe, above=(), below=(), samples=SAMPLES):
    """The counts with the columns `head` before them, whose cells are `describe(number, gene)`."""
    body = [[*describe(at, gene), *COUNTS.loc[gene]] for at, gene in enumerate(GENES)]
    return [*above, *([[*head, *samples]] if head else []), *body, *below]


HTSEQ = [[name, *[900_000] * 8] for name in ("__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned")]
FILES = {
    "featurecounts.txt": table(
        ["Geneid", "Chr", "Start", "End", "Strand", "Length"],
        lambda at, gene: [gene, "7;7;Y", f"{1001 + at};{1501 + at};5", f"{1200 + at};{2000 + at};9", "-;-;+", 700],
        above=[['# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "x.gtf"']],
    ),
    "tensorqtl.bed": table(["#chr", "start", "end", "phenotype_id"], lambda at, gene: [7, 1000 + at, 2000 + at, gene]),
    "qtltools.bed.gz": table(
        ["#Chr", "start", "end", "pid", "gid", "strand"], lambda at, gene: [7, 1000 + at, 2000 + at, gene, "x", "-"]
    ),
    "positions.tsv": table(["", "chrom", "start", "stop"], lambda at, gene: [gene, 7, 1001 + at, 2000 + at]),
    "gtex.gct": table(["Name", "Description"], lambda at, gene: [gene, at], above=[["#1.2"], [80, 8]]),
    "cmap.gct": [
        ["#1.3"],
        [80, 8, 2, 2],
        ["id", "a", "b", *SAMPLES],
        ["dose", "na", "na", *range(8)],
        ["cell line", "na", "na", *["A549"] * 8],
        *table([], lambda at, gene: [gene, at, "x"]),
    ],
    "tissue.gct": table(["id", "Name", "Description"], lambda at, gene: [at, gene, "x"], [["#1.3"], ["80 8 2 0"]]),
    "ori.bed": table(["#Chr", "start", "end", "pid", "gid", "ori"], lambda at, gene: [7, 1, 2, gene, at, "+-"[at % 2]]),
    "from_r.tsv": table(["gene"], lambda at, gene: [gene], below=[[f"X{name}", *rest] for name, *rest in HTSEQ]),
    "series_matrix.txt.gz": table(
        ["ID_REF"],
        lambda at, gene: [gene],
        above=[
            *[["!Series_summary", "A, b; c"]] * 70,
            [],
            ["!Sample_title", *SAMPLES],
            ["!Sample_taxid_ch1", *[9606] * 8],
            ["!series_matrix_table_begin"],
        ],
        below=[["!series_matrix_table_end"]],
    ),
    "salmon.tsv": table(["tx", "gene_id"], lambda at, gene: [gene, f"ENSG{at // 2:011}"]),
    "symbols.tsv": table(["gene_id", "whatever"], lambda at, gene: [gene, "NA" if at % 3 else "SYM"]),
    "numbered.tsv": table(["", "gene"], lambda at, gene: [at + 1, gene]),
    "htseq.tsv": table(["gene"], lambda at, gene: [gene], below=HTSEQ),
    "star.tsv": [["gene", *SAMPLES], ["N_unmapped", *[10**6] * 8], *table([], lambda at, gene: [gene])],
    "deseq.tsv": [
        [*row, *(["padj", "gene biotype"] if not at else [1 / at, "coding"])]
        for at, row in enumerate(table(["", "baseMean"], lambda at, gene: [gene, at]))
    ],
}


@pytest.mark.parametrize("name", FILES)
def test_only_the_measurements_are_read(name, write):
    for path in (write(name, text(FILES[name], "\t")), write("book.xlsx", workbook(FILES[name]))):
        found = matrix(path)
        assert (found.variables, found.samples) == (GENES, SAMPLES)
        np.testing.assert_array_equal(found.values, COUNTS)
        assert not any("lib_" in note for note in found.notes)
        assert "set aside" in "".join(found.notes) or name in ("series_matrix.txt.gz", "numbered.tsv")


@pytest.mark.parametrize("name", ["featurecounts.txt", "tensorqtl.bed", "qtltools.bed.gz", "positions.tsv"])
def test_positions_count_from_one(name, write):
    found = matrix(write(name, text(FILES[name], "\t"))).annotations.to_pandas()
    assert found[["chromosome", "start", "end"]].to_numpy().tolist() == [
        ["7", 1001 + at, 2000 + at] for at in range(80)
    ]
    assert "strand" not in found or set(found.strand) == {"-"}


def test_wide_files_with_descriptions(write):
    values = np.arange(3300.0).reshape(3, 1100) % 17
    rows = [[f"G{at}", "a name", *row] for at, row in enumerate(values)]
    rows = [["!series_matrix_table_begin"], ["ID_REF", "title", *(f"GSM{at}" for at in range(1100))], *rows]
    np.testing.assert_array_equal(
        matrix(write("x.txt", text([*rows, ["!series_matrix_table_end"]], "\t"))).values, values
    )


def test_tables_without_a_header(write):
    found = matrix(write("htseq.txt", text(table([], lambda at, gene: [gene], below=HTSEQ), "\t")))
    assert found.variables == GENES
    np.testing.assert_array_equal(found.values, COUNTS)
    star = table([], lambda at, gene: [gene], above=[["N_unmapped", 7, 3, 9, 4, 8, 2, 6, 5]])
    np.testing.assert_array_equal(matrix(write("star.txt", text(star, "\t"))).values, COUNTS)
    for ids in ("0 p{}", "{0}1 {0}1", "F{0} I{0}"):
        lines = "".join(f"{ids.format(at)} {at / 4}\n" for at in range(1, 9))
        found = matrices(labels=True, traits=write("t.txt", lines))["traits"]
        assert (found.variables, found.values.tolist()) == (["PHENO1"], [[at / 4 for at in range(1, 9)]])
    assert matrix(write("times.tsv", "Hour\t0\t2\t4\t8\nActb\t1\t5\t2\t3\n"), variables="rows").samples == list("0248")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (text(FILES["gtex.gct"][:-5], "\t"), "announces 80 by 8 values, and the file has 75 by 8"),
        ("Name\tLength\tEffectiveLength\tTPM\tNumReads\nt1\t900\t700.5\t1.5\t20\n", "one sample.*quantmerge"),
        ("gene\ts1\ts2\ts3\ts4\ts5\nA\t1\tfailed\t3\t1\t1\nB\t1\tfailed\t4\t1\t1\n", "'failed' is not a number"),
        ("N_unmapped\t9\t9\t9\nN_noFeature\t3\t80\t4\nG1\t5\t0\t5\n", "one sample"),
        ("gene_id\tunstranded\tstranded_first\tstranded_second\nG1\t5\t0\t5\n", "one sample"),
        ('!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n!series_matrix_table_end\n', "supplementary files"),
        (
            text(table(["gene", "title"], lambda at, gene: [gene, {70: '"5 prime', 73: '3"'}.get(at, "x")]), "\t"),
            "line 72: a quotation mark opens here",
        ),
        ("Actb\t5\t3\t9\nGapdh\t1\t2\t3\n", "--header or --no-header"),
    ],
)
def test_what_cannot_be_read_is_explained(content, message, write):
    with pytest.raises(ew.EdgewiseError, match=message):
        matrix(write("x.tsv", content))


@pytest.mark.parametrize("name", ["{measure}.{sample}", "{sample}_{measure}"])
def test_several_measures_of_each_sample_are_a_question(name, write):
    parts = {"abundance": COUNTS / 3, "counts": COUNTS, "length": COUNTS + 50}
    frame = pd.concat(parts, axis=1)
    frame.columns = [name.format(measure=measure, sample=sample) for measure, sample in frame.columns]
    path = write("x.csv", frame.to_csv(index_label="gene"))
    with pytest.raises(ew.EdgewiseError, match=r"several measures.*--columns '\*counts\*'"):
        matrix(path)
    np.testing.assert_array_equal(matrix(path, columns="*counts*").values, COUNTS)
    assert len(matrix(path, columns="*").samples) == 24


@pytest.mark.parametrize(("other", "scale"), [("Detection Pval", 50), ("noise", 0.001)])
def test_another_quantity_beside_each_sample_is_a_question(other, scale, write):
    signal = pd.DataFrame(np.random.default_rng(0).uniform(40, 60, (50, 6))).add_prefix("S").add_prefix("g", axis=0)
    frame = pd.concat([signal.add_suffix(".AVG_Signal"), (scale * signal / 50).add_suffix(f".{other}")], axis=1)
    path, word = write("x.csv", frame.to_csv(index_label="gene")), other.split()[0]
    with pytest.raises(ew.EdgewiseError, match=rf"another quantity.*--columns '\^\*{word}\*'"):
        matrix(path)
    np.testing.assert_allclose(matrix(path, columns=f"^*{word}*").values, signal)
    tissues = pd.concat([signal.add_suffix("_liver"), (3 * signal).add_suffix("_brain")], axis=1)
    assert len(matrix(write("y.csv", tissues.to_csv(index_label="gene"))).samples) == 12


def test_a_long_table_and_a_column_of_marks_are_named_as_such(write):
    long = COUNTS.rename_axis("gene").reset_index().melt("gene", var_name="donor")
    with pytest.raises(ew.EdgewiseError, match="pivot the table"):
        matrix(write("long.csv", long.to_csv(index=False)))
    marked = COUNTS.assign(Reverse=[""] * (len(COUNTS) - 1) + ["+"], last=COUNTS.iloc[:, 0])
    with pytest.raises(ew.EdgewiseError, match=r"--columns '\^Reverse'"):
        matrix(write("marked.csv", marked.to_csv(index_label="gene")))


STRANGERS = {
    "size": lambda: RANDOM.integers(20_000, 90_000, 80),
    "V1": lambda: RANDOM.integers(10**6, 10**8, 80),
    "share": lambda: RANDOM.uniform(0.3, 0.6, 80),
    "exons": lambda: RANDOM.integers(50, 300, 80),
}


@pytest.mark.parametrize("name", STRANGERS)
def test_a_column_unlike_the_samples_is_a_question_whose_answers_work(name, write):
    frame = COUNTS.rename_axis("gene").assign(**{name: STRANGERS[name]()})
    for value in (write("x.csv", frame.to_csv()), frame, frame.T, write("t.csv", frame.T.to_csv(index_label="sample"))):
        with pytest.raises(ew.EdgewiseError, match=rf"'{name}' is unlike.*--columns '\^{name}'.*--columns '\*'"):
            matrix(value)
        assert matrix(value, columns=f"^{name}").samples == SAMPLES
        assert matrix(value, columns="*").samples == [*SAMPLES, name]


@pytest.mark.parametrize("seed", range(12))
def test_samples_of_very_different_depth_and_tissue_are_not_questioned(seed):
    random = np.random.default_rng(seed)
    samples = int(random.choice([5, 12, 40]))
    levels = random.normal(2, 2, (400, 1)) + random.normal(0, 0.8, (400, samples)) + random.normal(0, 0.7, samples)
    counts = pd.DataFrame(random.poisson(np.exp(levels))).rename(columns="s{}".format)
    counts["s0"] //= 200
    logs = np.log1p(counts.iloc[:, 1:]).rename(columns=lambda name: "".join(chr(97 + int(one)) for one in name[1:]))
    for frame in (counts, logs):
        assert matrix(frame.T).shape == frame.T.shape


def test_choosing_columns(write):
    path = write("x.txt", text(FILES["featurecounts.txt"], "\t"))
    assert matrix(path, columns="lib_[12]*,lib_5.bam").samples == ["lib_1.bam", "lib_2.bam", "lib_5.bam"]
    assert matrix(path, columns=["^lib_0.bam", "lib_7.bam"]).samples == SAMPLES[1:-1]
    assert matrix(path, columns="*,Length").samples == ["Length", *SAMPLES]
    with pytest.raises(ew.EdgewiseError, match=r"no column for --columns named 'Lenght'. Did you mean 'Length'"):
        matrix(path, columns="^Lenght")
    traits = pd.DataFrame({"length": [1, 2, 3], "start": [4, 5, 6]}, pd.Index(["a", "b", "c"], name="mouse"))
    assert matrix(write("t.csv", traits.to_csv())).variables == ["length", "start"]


@pytest.mark.parametrize(
    ("how", "merged"), [("sum", [4, 6, 5]), ("mean", [2, 3, 5]), ("highest", [3, 4, 5]), ("first", [1, 2, np.nan])]
)
def test_repeated_ids(how, merged, write):
    path = write("x.csv", "gene_id,symbol,a,b,c\nENSG01.1,X,1,2,\nENSG02.7,Y,9,8,7\nENSG01.2,X,3,4,5\n")
    with pytest.raises(ew.EdgewiseError, match=r"duplicate variable ids: X.*--repeated-ids sum"):
        matrix(path, id_column="symbol")
    for options, ids in (({"id_column": "symbol"}, ["X", "Y"]), ({"strip_versions": True}, ["ENSG01", "ENSG02"])):
        found = matrix(path, repeated_ids=how, **options)
        assert found.variables == ids
        np.testing.assert_array_equal(found.values, [merged, [9, 8, 7]])


def test_versions_that_differ_between_inputs(write):
    inputs = {
        "x": write("x.csv", "gene,a,b\nENSG01.1,1,2\nAC0061.1,2,1\n"),
        "table": pd.DataFrame({"gene": ["ENSG01.4"]}),
    }
    with pytest.raises(ew.EdgewiseError, match=r"ENSG01.1 where another input has ENSG01.4.*--strip-versions"):
        matrices(**inputs)
    found = matrices({"strip_versions": True}, **inputs)
    assert (found["x"].variables, found["table"].text("gene")) == (["ENSG01", "AC0061.1"], ["ENSG01"])


def test_samples_become_nodes_only_on_the_users_word(write):
    plain = COUNTS.set_axis(list("abcdefgh"), axis=1)
    by_sample = plain.T.rename_axis("sample")
    tumours = plain.T.rename(index="TCGA-02-000{}".format)
    for value in (write("x.csv", by_sample.to_csv()), by_sample, by_sample.reset_index(), tumours):
        with pytest.raises(ew.EdgewiseError, match=r"rows look like samples.*--variables columns"):
            ew.score("cosine", profiles=value)
        assert ew.score("cosine", profiles=value, variables="columns").nodes == GENES
    assert ew.score("cosine", profiles=by_sample, variables="rows").nodes == list("abcdefgh")
    by_gene = plain.rename_axis("gene")
    for frame in (by_gene, by_gene.reset_index(), by_gene.T, plain.rename_axis(columns="sample"), COUNTS, tumours):
        assert matrix(frame).variables == GENES
    assert matrix(sparse.csr_array(np.eye(3)[:2])).variables == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("corner", "ids"),
    [*((name, "x{}") for name in ("sample_barcode", "Patient No", "eid", "case_id", "specimen")), ("", "Sample_{}_T")],
)
def test_other_names_of_samples(corner, ids, write):
    frame = COUNTS.T.set_axis([ids.format(at) for at in range(8)])
    with pytest.raises(ew.EdgewiseError, match="rows look like samples"):
        ew.score("cosine", profiles=write("x.csv", frame.to_csv(index_label=corner)))


def test_a_bgzipped_table_without_its_end_marker_is_refused(tmp_path):
    def block(content):
        packed = zlib.compress(content, wbits=-15)
        head = bytes.fromhex("1f8b08040000000000ff060042430200") + struct.pack("<H", len(packed) + 25)
        return head + packed + struct.pack("<II", zlib.crc32(content), len(content))

    path, content = tmp_path / "x.bed.gz", text(FILES["tensorqtl.bed"], "\t").encode()
    path.write_bytes(block(content) + block(b""))
    assert matrix(path).variables == GENES
    path.write_bytes(block(content))
    with pytest.raises(ew.EdgewiseError, match="end marker of BGZF is missing"):
        matrix(path)


def test_frames_of_genes_by_samples_as_pandas_leaves_them():
    plain = COUNTS.set_axis(list("abcdefgh"), axis=1)
    for frame in (
        plain.reset_index(names="gene").iloc[[3, 1, 2, 9]],
        plain.assign(symbol="X"),
        plain.add_suffix("_rep1"),
    ):
        assert set(matrix(frame).variables) <= set(GENES)
    targets = pd.DataFrame([[1, 0], [1, 1]], ["ABF1", "RAP1"], ["YAL001C", "YAL002W"])
    assert ew.score("jaccard", profiles=targets).nodes == ["ABF1", "RAP1"]


def test_descriptions_of_samples_are_no_genes(write):
    frame = COUNTS.T.rename_axis("sample").assign(Batch=[1, 2] * 4, tissue="liver")
    path = write("x.csv", frame.to_csv())
    assert matrices(expression=path)["expression"].variables == GENES
    assert matrices({"columns": "*,Batch"}, expression=path)["expression"].variables == [*GENES, "Batch"]


def test_a_gene_without_a_symbol_keeps_its_id(write):
    path = write("x.csv", "gene_id,symbol,a,b,c\nE1,X,1,2,3\nE2,NA,9,8,7\nE3,,3,4,5\n")
    assert matrix(path, id_column="symbol").variables == ["X", "E2", "E3"]


@pytest.mark.parametrize("small", [True, False])
def test_arrow_is_handed_no_python_object_for_a_small_file(small, write, monkeypatch):
    """A thread of Arrow's that still holds one at exit aborts the process. Large files are streamed all the same."""
    monkeypatch.setattr("edgewise.inputs.text.delimited._SMALL_BYTES", 1 << 20 if small else 0)
    handed, content, read = [], text(FILES["htseq.tsv"], "\t"), arrow_csv.read_csv
    monkeypatch.setattr(arrow_csv, "read_csv", lambda *given: handed.append(given[0]) or read(*given))
    for path in (write("x.zip", zipped(content)), write("x.txt", content.encode("utf-16"))):
        np.testing.assert_array_equal(matrix(path).values, COUNTS)
    assert [isinstance(file, pa.NativeFile) for file in handed] == [small, True]


PEOPLE = COUNTS.T.set_axis([f"MX{at}k" for at in range(8)])


@pytest.mark.parametrize("corner", ["", "id", "Probandin", "line"])
def test_rows_that_may_be_samples_are_a_question(corner, write):
    path = write("x.csv", PEOPLE.to_csv(index_label=corner))
    for value in (path, PEOPLE.rename_axis(corner or None)):
        with pytest.raises(ew.EdgewiseError, match=r"nothing shows whether the rows are samples.*--variables rows"):
            ew.score("cosine", profiles=value)
    assert ew.score("cosine", profiles=path, variables="columns").nodes == GENES
    assert ew.score("cosine", profiles=path, side="target").nodes == GENES
    for word in ({"variables": "rows"}, {"side": "source"}, {"sources": "MX0k"}):
        assert ew.score("cosine", profiles=path, **word).nodes == list(PEOPLE.index)


@pytest.mark.parametrize(
    ("corner", "rows", "columns"),
    [("TF", "x{}", "y{}"), ("", "ENSG0000{:07}", "y{}"), ("", "gene_{}", "y{}"), ("id", "x{}", "GSM1000{}")],
)
def test_rows_that_are_shown_to_be_no_samples_are_nodes(corner, rows, columns, write):
    frame = pd.DataFrame(COUNTS.to_numpy()).rename(index=rows.format, columns=columns.format)
    assert ew.score("cosine", profiles=write("x.csv", frame.to_csv(index_label=corner))).nodes == list(frame.index)


@pytest.mark.parametrize(
    ("by_row", "columns", "recorded"),
    [
        (True, "^MX1k,MX6k", "^expression:3,^expression:8"),
        (True, "MX[1-5]*,MX7k", ",".join(f"expression:{at}" for at in (3, 4, 5, 6, 7, 9))),
        (True, "MX*", "MX*"),
        (False, "^MX1k,G3x", "^expression:row2,^G3x"),
    ],
)
def test_no_samples_id_is_recorded_from_columns(by_row, columns, recorded, workspace, write, tmp_path):
    frame = PEOPLE.T.rename_axis("gene") if by_row else PEOPLE.rename_axis("sample")
    path = write("x.csv", frame.to_csv())
    run = workspace.score("coexpression", expression=path, columns=columns)
    assert run.record.command[run.record.command.index("--columns") + 1] == recorded
    assert workspace.score("coexpression", expression=path, columns=recorded).fingerprint == run.fingerprint
    assert "MX1k" not in run.record.model_dump_json()


@pytest.mark.parametrize(
    ("column", "condition", "recorded", "cells"),
    [
        ("donor", "donor=Pq7", "donor=#2", 30),
        ("orig.ident", "orig.ident != Pq7", "orig.ident!=#2", 50),
        ("patient_cell_type", {"patient_cell_type": ["Pq7", "Ann"]}, "patient_cell_type=#1,#2", 50),
        ("cell_type", "cell_type=Zoe", "cell_type=Zoe", 30),
    ],
)
def test_no_donors_id_is_recorded_from_cells(column, condition, recorded, cells, workspace, tmp_path):
    obs = pd.DataFrame({column: ["Zoe"] * 30 + ["Pq7"] * 30 + ["Ann"] * 20}, [f"c{at}" for at in range(80)])
    data = anndata.AnnData(np.random.default_rng(0).normal(size=(80, 6)), obs)
    run = workspace.score("coexpression", expression=data, cells=condition)
    assert f"--cells={recorded}" in run.record.command and run.record.datasets[0].rows == cells
    assert workspace.score("coexpression", expression=data, cells=recorded).fingerprint == run.fingerprint
    workspace.report(run, file=tmp_path / "report.html")
    for shared in (run.record.model_dump_json(), (tmp_path / "report.html").read_text()):
        assert "Pq7" not in shared


def gct(frame, corner="Name"):
    described = frame.copy()
    described.insert(0, "Description", "na")
    return f"#1.2\n{len(frame)}\t{frame.shape[1]}\n" + described.to_csv(sep="\t", index_label=corner)


def test_a_gct_with_samples_in_its_rows(write):
    for content in (gct(COUNTS.T), gct(PEOPLE, "sample_id")):
        assert matrix(write("x.gct", content)).variables == GENES
    path = write("x.gct", gct(PEOPLE))
    with pytest.raises(ew.EdgewiseError, match="cannot tell whether the genes"):
        matrix(path)
    assert matrix(path, variables="columns").variables == GENES
    assert matrices(x=path, other=pd.DataFrame({"age": range(8)}, PEOPLE.index))["x"].variables == GENES
    assert matrix(write("x.gct", gct(PEOPLE.T))).variables == GENES


@pytest.mark.parametrize("lost", [1, 5, 70])
def test_a_series_matrix_cut_at_the_end_of_a_line_is_refused(lost, write):
    with pytest.raises(ew.EdgewiseError, match=r"cut short.*series_matrix_table_end"):
        matrix(write("x.txt", text(FILES["series_matrix.txt.gz"][:-lost], "\t")))


def test_a_series_matrix_that_a_spreadsheet_padded(write):
    rows = [*table(["ID_REF"], lambda at, gene: [gene]), ["!series_matrix_table_end", *[""] * 8]]
    assert matrix(write("x.txt", text(rows, "\t"))).variables == GENES


def expression(path, **reading):
    return matrices(reading, expression=path)["expression"]


@pytest.mark.parametrize(
    "rows",
    [
        table(["Gene Symbol", "Locus ID", "Cytoband"], lambda at, gene: [gene, at, "1p36.33"]),
        table(["Protein.Group", "Genes", "N.Sequences"], lambda at, gene: [gene, "A;B", at]),
        table(["Index", "ReferenceIntensity"], lambda at, gene: [gene, COUNTS.loc[gene].mean()]),
        table(["", "Row.names"], lambda at, gene: [at + 1, gene]),
        table(["# Gene Family"], lambda at, gene: [gene], above=[["# a remark"]]),
        table(["gene"], lambda at, gene: [gene], below=[["Total reads", *COUNTS.sum()]]),
        table(["Protein IDs"], lambda at, gene: [gene], below=[["REV__P04637", *range(8)]]),
        [["gene", *SAMPLES], ["Total", *COUNTS.sum()], *table([], lambda at, gene: [gene])],
        [["cell", "nFeature_RNA", "percent.mt", *GENES], *([one, 900, 2.5, *COUNTS[one]] for one in SAMPLES)],
    ],
)
def test_what_stands_beside_the_expression_is_not_read(rows, write):
    found = expression(write("x.tsv", text(rows, "\t")))
    assert (found.variables, found.samples) == (GENES, SAMPLES)
    np.testing.assert_array_equal(found.values, COUNTS)


@pytest.mark.parametrize(
    ("other", "wanted", "word"),
    [
        ("Intensity {}", "LFQ intensity {}", "LFQ"),
        ("{} Intensity", "{} MaxLFQ Intensity", "MaxLFQ"),
        ("Abundance: {}", "Abundances (Normalized): {}", "Abundances"),
        ("{}", "{}(norm)", "norm"),
        ("{}", "{}_FPKM", "FPKM"),
        ("{} Log Ratio", "{} Unshared Log Ratio", "Unshared"),
    ],
)
def test_a_sample_that_stands_twice_is_a_question(other, wanted, word, write):
    frame = pd.concat([(2 * COUNTS).rename(columns=other.format), COUNTS.rename(columns=wanted.format)], axis=1)
    path = write("x.csv", frame.to_csv(index_label="gene"))
    with pytest.raises(ew.EdgewiseError, match=rf"several measures.*--columns '\*{word}\*'"):
        matrix(path)
    np.testing.assert_array_equal(matrix(path, columns=f"*{word}*").values, COUNTS)
    np.testing.assert_array_equal(matrix(path, columns=f"^*{word}*").values, 2 * COUNTS)


@pytest.mark.parametrize("described", [["row m/z", "row retention time"], ["mzmed", "rtmin", "npeaks"]])
def test_where_a_peak_lies_is_no_sample(described, write):
    path = write("x.csv", COUNTS.assign(**dict.fromkeys(described, 5.5)).to_csv(index_label="feature"))
    assert matrix(path).samples == SAMPLES


def test_a_long_table_is_told_to_pivot(write):
    long = COUNTS.rename_axis(index="Assay", columns="SampleID").T.stack().rename("NPX").reset_index()
    with pytest.raises(ew.EdgewiseError, match="pivot"):
        matrix(write("x.csv", long.assign(Panel="blood").to_csv(index=False)))


def test_averages_beside_the_samples_are_a_question(write):
    path = write("x.csv", COUNTS.assign(mean_WT=COUNTS.iloc[:, :4].mean(axis=1)).to_csv(index_label="gene"))
    with pytest.raises(ew.EdgewiseError, match=r"--columns '\^\*mean\*'"):
        matrix(path)
    assert matrix(path, columns="^*mean*").samples == SAMPLES
    assert len(matrix(write("y.csv", COUNTS.add_prefix("mean_").to_csv(index_label="gene"))).samples) == 8


@pytest.mark.parametrize(("head", "row"), [(",sample", "{0},{0}"), ("#FID,IID,PAT,MAT", "f,{0},p{0},m{0}")])
def test_ids_and_tcgas_remarks_are_no_covariates(head, row, write):
    ages = [31, 47, *["[Not Available]"] * 6]
    lines = "".join(f"{row.format(sample)},{age}\n" for sample, age in zip(SAMPLES, ages, strict=True))
    found = matrix(write("x.csv", f"{head},age\n{lines}"), labels=True)
    assert (found.variables, found.samples) == (["age"], SAMPLES)
    np.testing.assert_array_equal(found.values, [[31, 47, *[np.nan] * 6]])
