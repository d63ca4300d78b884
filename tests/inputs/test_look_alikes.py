"""What only looks like data is set aside or refused, and real data of the same name stays."""

import pytest

import edgewise as ew
from edgewise.plugin import GenotypesInput, Reading, read_inputs
from tests.inputs.test_field_networks import PAIRS, lines, pairs
from tests.inputs.test_tables import matrices, matrix


def genotypes(path, **reading):
    return read_inputs([GenotypesInput("genotypes", "")], {"genotypes": path}, Reading(**reading), None)["genotypes"]


@pytest.mark.parametrize(
    ("name", "header", "row", "variables", "aside"),
    [
        ("a.fam", "", "f {a}{b} p{n} m{n} {n} -9", ["SEX"], "MAT, PAT, PHENO1"),
        ("a.psam", "#IID SID PAT MAT SEX", "{a}{b} x 0 0 {n}", ["SEX"], "MAT, PAT, SID"),
        ("a.mds", "FID IID SOL C1 C2", "f {a}{b} 0 0.{n} 1.{n}", ["C1", "C2"], "SOL"),
        ("a.profile", "FID IID PHENO CNT CNT2 SCORE", "f {a}{b} 1 8 {n} 0.{n}", ["SCORE"], "CNT, CNT2, PHENO"),
        (
            "a.sscore",
            "#IID ALLELE_CT NAMED_ALLELE_DOSAGE_SUM PC1_AVG",
            "{a}{b} 80 4{n} 0.{n}",
            ["PC1_AVG"],
            "ALLELE_CT, NAMED_ALLELE_DOSAGE_SUM",
        ),
        ("a.txt", "FID IID MAT SOL PHENO1", "f {a}{b} 1{n} 2{n} {n}", ["MAT", "SOL", "PHENO1"], ""),
    ],
)
def test_plinks_bookkeeping_is_no_covariate(write, name, header, row, variables, aside):
    found = matrices(labels=True, covariates=write(name, lines(header, row)))["covariates"]
    assert (found.variables, found.samples) == (variables, ["AB", "BC", "CA", "CD"])
    assert f"({aside})" in found.notes[-1] if aside else not found.notes


def test_the_phenotype_of_a_fam_is_a_trait_and_columns_restores_the_rest(write):
    path = write("a.fam", lines("", "f {a}{b} 0 0 1 {n}"))
    assert matrices(labels=True, traits=path)["traits"].variables == ["SEX", "PHENO1"]
    assert matrices({"columns": "*,PHENO1"}, True, covariates=path)["covariates"].variables == ["SEX", "PHENO1"]


@pytest.mark.parametrize("name", ["a.vcf.txt", "a.txt.gz", "a.tab"])
@pytest.mark.parametrize("above", ["", "##fileformat=VCFv4.2\n"])
def test_a_vcf_under_another_name(write, name, above):
    rows = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b\n1 1 rs1 A G . PASS . GT 0/1 1/1\n"
    found = genotypes(write(name, f"{above}{rows}1 2 rs2 A G . LowQual . GT 0/0 0/1\n".replace(" ", "\t")))
    assert (found.variables, found.dense().tolist()) == (["rs1"], [[1, 2]])


def test_gdcs_mark_of_a_missing_value(write):
    rows = "case_id,age,stage,knockout\na,'--,I,--\nb,'--,'--,+-\nc,'--,II,++\nd,61,II,--\n"
    found = matrix(write("clinical.csv", rows), labels=True)
    assert found.levels == {"stage": ["I", "II"], "knockout": ["++", "+-", "--"]}
    assert found.values[0, 3] == 61
    assert "read -- as missing in 4 cells of age, stage" in found.notes[-1]


def test_negative_rows_of_mitab_without_a_header(write):
    row = "\t".join(["{a}", "{b}", *"----", 'psi-mi:"MI:0018"(two hybrid)', *"-" * 28, "false", *"-" * 6])
    denied = row.format(a="A", b="E").replace("false", "true")
    path = write("psicquic.txt", f"{lines('', row)}{denied}\n{row.format(a='A', b='-')}\n")
    assert pairs(ew.import_(path, source_column="column_1", target_column="column_2")) == PAIRS


def enriched(path):
    edges = [("A", f"P0000{at}") for at in range(4)] + [("B", f"Q000{at}") for at in range(10, 40)]
    return ew.enrich(ew.import_(edges), path)


def test_not_annotations_are_in_no_gene_set(write):
    rows = [f"P0000{at}\t{kind}\tGO:1\n" for at, kind in enumerate(["enables", "", "enables", "NOT|enables"])]
    found = enriched(write("go.tsv", "".join(["GENE PRODUCT ID\tQUALIFIER\tGO TERM\n", *rows])))
    assert found["genes"].tolist() == ["P00000,P00001,P00002"]
    assert "left out 1 row marked NOT" in found.attrs["notes"][0]


def test_a_gaf_needs_a_header_and_loses_its_not_rows(write):
    rows = "".join(f"DB\tP0000{at}\tx\t{'NOT|' * (at == 3)}enables\tGO:1" + "\ta b" * 10 + "\n" for at in range(4))
    with pytest.raises(ew.EdgewiseError, match="add a header line"):
        enriched(write("a.gaf", f"!gaf-version: 2.2\n{rows}"))
    assert enriched(write("b.gaf", "\t".join([*"abcd", "set", *"efghijklmn"]) + f"\n{rows}"))["shared"].tolist() == [3]


def test_complex_portal(write):
    header = "#Complex ac\tRecommended name\tIdentifiers (and stoichiometry) of molecules in complex\tSource"
    rows = (
        "\tExpanded participant list\n"
        "CPX-1\tone\tCPX-2(1)|CHEBI:1(2)\tx\tP00000(2)|P00001-2(1)|[P00002,P00003-PRO_0000000001](0)\n"
        "CPX-2\ttwo\tQ00010(1)|Q00011(1)\tx\tQ00010(1)|Q00011(1)\n"
    )
    path = write("9606.tsv", header + rows)
    assert enriched(path)[["gene_set", "genes"]].to_numpy().tolist() == [["CPX-1", "P00000,P00001,P00002,P00003"]]
    assert pairs(ew.import_(path))[:4] == [("CPX-1", f"P0000{at}") for at in range(4)]
    with pytest.raises(ew.EdgewiseError, match="headed set, pathway or complex"):
        enriched(write("other.tsv", header.replace("#Complex ac", "Entry") + rows))


def test_xenas_corner_does_not_make_samples_of_genes(write):
    rows = "".join(f"{gene},1.5,2.5,{at},4\n" for at, gene in enumerate(["ESR1", "PGR", "ERBB2", "MKI67", "FOXA1"]))
    path = write("xena.csv", f"sample,MB-01,MB-02,MB-03,MB-04\n{rows}")
    with pytest.raises(ew.EdgewiseError, match="--variables rows if they are ESR1"):
        matrix(path)
    assert matrix(path, variables="rows").variables[0] == "ESR1"
    assert (
        matrix(write("lines.csv", "sample,ESR1,PGR,MYC,KIT\nHELA,1,2,3,4\nMCF7,2,3,4,5\nHEK293,3,4,5,6\n")).samples[0]
        == "HELA"
    )


@pytest.mark.parametrize("below", [["SD"], ["Mean", "SD", "n"], ["mean", "sd"], ["Std. Dev"]])
def test_rows_of_spread_are_refused(write, below):
    rows = lines("sample,x,y", "{a}{b},{n},2") + "".join(f"{name},1,2\n" for name in below)
    with pytest.raises(ew.EdgewiseError, match="looks like a summary"):
        matrix(write("x.csv", rows))


def test_a_column_of_spread_is_no_sample_and_the_gene_sd_stays(write):
    found = matrix(write("x.csv", "gene,s1,s2,SD\nwg,1,2,1\nsd,3,4,1\n"))
    assert (found.variables, found.samples) == (["wg", "sd"], ["s1", "s2"])
    assert "(SD)" in found.notes[0]


def test_descriptions_of_samples_are_no_markers(write):
    path = write("g.csv", lines("sample,pop,sex,m1,m2,m3", "{a}{b},{a},1,0,1,2"))
    assert genotypes(path).variables == ["m1", "m2", "m3"]
    assert "(pop, sex)" in genotypes(path).notes[0]
    assert genotypes(path, columns="*,sex").variables == ["sex", "m1", "m2", "m3"]
    assert genotypes(write("groups.csv", lines("sample,sex,diet", "{a}{b},{a},{b}"))).variables == ["sex", "diet"]
