"""The readers of PLINK, BGEN, HapMap and R/qtl files, of tables, and of sets of files."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgewise import EdgewiseError
from edgewise.data.samples import shared_samples
from tests.inputs.genotype_files import NA, random_calls, read, vcf, write_bed
from tests.support import shared

FAM = "f1 a 0 0 1 2\nf1 b 0 0 2 1\nf2 c 0 0 0 -9\nf2 d 0 0 1 1\nf3 007 0 0 2 2\n"


@pytest.fixture
def bed(write):
    write("x.fam", FAM)
    write("x.bim", "1\trs1\t0\t100\tA\tG\nX\t.\t0\t0\tT\tC\n")
    return write("x.bed", bytes([0x6C, 0x1B, 1, 0b11100100, 0b00, 0b10101111, 0b01]))


def test_bed_counts_a1(bed):
    matrix = read(bed)
    assert_array_equal(matrix.dense(), [[2, NA, 1, 0, 2], [0, 0, 1, 1, NA]])
    assert (matrix.variables, matrix.samples) == (["rs1", "X:0:C:T"], ["a", "b", "c", "d", "007"])
    assert matrix.annotations.to_pylist() == [
        {"chromosome": "1", "position": 100, "counted_allele": "A", "other_allele": "G"},
        {"chromosome": "X", "position": None, "counted_allele": "T", "other_allele": "C"},
    ]
    assert matrix.facts["traits"]["phenotype"] == [2, 1, None, 1, 2]


def test_bed_equals_plinks_own_recoding():
    raw = pd.read_csv(shared("reference/epistasis/sim.raw"), sep=" ")
    assert_array_equal(read(shared("reference/epistasis/sim.bed")).dense().T, raw.iloc[:, 6:])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.bed", b"\x6c\x1b\x01\x00", "has 4 bytes, but the 2 variants .* need 7"),
        ("x.bed", b"chr1\t1\t2\n", "does not start as a PLINK 1 .bed"),
        ("x.bim", "1 rs1 0 100\n1 rs2 0 200\n", "has 4 columns"),
        ("x.bim", "1 rs1 0 100 A G\n1 rs2 0 far A G\n", "line 2, column 4: 'far' is not a number"),
        ("x.fam", FAM.replace("f1 b", "f1 a"), "duplicate sample ids"),
        ("x.fam", None, "x.fam does not exist"),
    ],
)
def test_broken_plink_files_are_explained(bed, write, name, content, message):
    write(name, content) if content else bed.with_name(name).unlink()
    with pytest.raises(EdgewiseError, match=message):
        read(bed)


@pytest.mark.parametrize(
    ("fam", "rows", "expected"),
    [
        (FAM.replace("f2 c", "f2 a"), "f2 a 1\nf1 b 2\nf2 d 3\n", ["f1 b", "f2 a", "f2 d"]),
        (FAM, "f9 a 1\nf1 b 2\nf2 c 3\nf2 d 4\n", ["f1 b", "f2 c", "f2 d"]),
        (FAM, "0 a 1\n0 b 2\n0 d 3\n", ["a", "b", "d"]),
    ],
)
def test_plink_files_join_on_family_and_individual(bed, write, fam, rows, expected):
    write("x.fam", fam)
    assert shared_samples(read(bed, traits=write("x.pheno", "FID IID y\n" + rows)), print) == expected


@pytest.mark.parametrize(
    "codes", [("A", "H", "B", "C"), ("AA", "AB", "BB", "not AA"), ("CC", "CB", "BB", "not CC"), ("1", "2", "3", "5")]
)
def test_an_intercross_in_each_usual_spelling(write, codes):
    text = "id,weight,sex,m1,m2\n,,,1,2\n,,,0,12.5\nx,1.5,f,{0},{1}\ny,-,m,{2},-\nz,3,m,{1},{3}\n".format(*codes)
    matrix = read(write("cross.csv", text))
    assert_array_equal(matrix.dense(), [[0, 2, 1], [1, NA, NA]])
    assert (matrix.samples, matrix.annotations["centimorgans"].to_pylist()) == (["x", "y", "z"], [0, 12.5])
    assert matrix.facts == {
        "cross": "intercross",
        "partial_calls": {"not_2": [], "not_0": [[1, 2]]},
        "traits": {"weight": [1.5, None, 3], "sex": ["f", "m", "m"]},
    }


@pytest.mark.parametrize(("a", "b", "kind"), [("A", "H", "backcross"), ("BB", "BA", "backcross"), ("B", "D", "inbred")])
def test_the_kind_of_cross_follows_from_its_codes(write, a, b, kind):
    matrix = read(write("cross.csv", f"y;m1;m2\n;1;1\n;0;1,5\n1,5;{a};{b}\n2;{b};{b}\n3;{a};{a}\n"))
    assert matrix.facts["cross"] == kind and matrix.facts["traits"]["y"] == [1.5, 2, 3]
    assert_array_equal(matrix.dense() > 0, [[0, 1, 0], [1, 1, 0]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2,H,B", "2,H,Q", "line 5, column 'm2': 'Q' is no genotype"),
        (",0,5", ",0,far", "third row, column 'm2'"),
        ("2,H,B", "two,H,B", "line 5, column 'y': 'two' is not a number"),
    ],
)
def test_broken_crosses_are_explained(write, old, new, message):
    with pytest.raises(EdgewiseError, match=message):
        read(write("cross.csv", "y,m1,m2\n,1,1\n,0,5\n1,A,H\n2,H,B\n3,B,A\n".replace(old, new)))


def test_a_row_of_totals_is_no_animal(write):
    with pytest.raises(EdgewiseError, match="line 6: 'Total' looks like a summary"):
        read(write("cross.csv", "id,y,m1,m2\n,,1,1\n,,0,5\na,1,A,H\nb,2,H,B\nTotal,3,,\n"))


def test_an_ordinary_table_is_no_cross(write):
    matrix = read(write("x.csv", "sample,m1,m2\na,0,1\nb,2,9\nc,1,1\n"))
    assert_array_equal(matrix.dense(), [[0, 2, 1], [1, NA, 1]])


@pytest.mark.parametrize("kind", ["Int8", "Float64", "int64[pyarrow]"])
def test_a_frame_of_nullable_numbers(kind):
    calls = pd.DataFrame({"v": [0, None, 2], "w": [1, 1, 0]}, list("abc"), dtype=kind)
    matrix = read(calls)
    assert (matrix.variables, matrix.samples) == (["v", "w"], ["a", "b", "c"])
    np.testing.assert_array_equal(matrix.dense(), [[0, NA, 2], [1, 1, 0]])


@pytest.mark.parametrize(
    ("numbers", "spacing", "expected"),
    [
        ([0, 22, 23, 24, 25, 26], 100, ["", "22", "X", "Y", "XY", "MT"]),
        ([23, 26, 29], 100, ["23", "26", "29"]),
        ([23, "X"], 100, ["23", "X"]),
        (["chr23"], 100, ["chr23"]),
        ([23] + [25] * 40, 1_000_000, ["23"] + ["25"] * 40),
    ],
)
def test_plinks_numbers_for_sex_chromosomes_hold_for_humans(tmp_path, numbers, spacing, expected):
    path = write_bed(tmp_path / "x", random_calls(len(numbers), 5), numbers, spacing=spacing)
    assert read(path).annotations["chromosome"].to_pylist() == expected


def test_a_set_of_files_is_one_input(tmp_path, write):
    calls = random_calls(6, 7)
    for at, number in enumerate((2, 23, 29)):
        write_bed(tmp_path / f"chr{number}", calls[2 * at : 2 * at + 2], [number] * 2)
    paths = [tmp_path / f"chr{number}.bed" for number in (29, 2, 23)]
    for value in (str(tmp_path / "chr*.bed"), tmp_path / "chr*", paths, ",".join(map(str, paths))):
        matrix = read(value)
        assert_array_equal(matrix.dense([5, 0, 3]), calls[[5, 0, 3]])
        assert matrix.annotations["chromosome"].to_pylist() == ["2", "2", "23", "23", "29", "29"]
    with pytest.raises(EdgewiseError, match="cannot be one of a set"):
        read([paths[0], write("x.csv", "sample,m1\na,0\n")])
    with pytest.raises(EdgewiseError, match="does not exist"):
        read(str(tmp_path / "other*.bed"))


def test_the_files_of_a_set_are_matched_by_sample(write):
    first = write("1.vcf", vcf("1 5 v A G . . . GT 0/0 0/1 1/1\n"))
    second = write("2.vcf", vcf("2 5 v A G . . . DS 0.25 1.5\n", "ca"))
    matrix = read([first, second])
    assert_array_equal(matrix.dense(), [[0, 1, 2], [1.5, NA, 0.25]])
    assert matrix.variables == ["1:5:A:G", "2:5:A:G"] and "2.vcf lacks 1 sample" in matrix.notes[0]
    with pytest.raises(EdgewiseError, match=r"has 1 sample that .* lacks"):
        read([first, write("3.vcf", vcf("3 5 w A G . . . GT 0 1\n", "az"))])


@pytest.mark.parametrize("dosages", [False, True])
def test_pgen(tmp_path, write, dosages):
    pgenlib = pytest.importorskip("pgenlib")
    counts = random_calls(3, 5) / (4 if dosages else 1)
    with pgenlib.PgenWriter(bytes(tmp_path / "x.pgen"), 5, 3, False, dosage_present=dosages) as writer:
        append = writer.append_dosages_batch if dosages else writer.append_biallelic_batch
        append(np.nan_to_num(counts, nan=-9).astype(float if dosages else np.int8))
    sites = "".join(f"23\t{at + 1}\tv{at}\tA\tG\t.\n" for at in range(3))
    write("x.pvar", '##INFO=<ID=R,Description="a, b">\n#CHROM\tPOS\tID\tREF\tALT\tINFO\n' + sites)
    write("x.psam", "#IID\tSEX\tbmi\na\t1\t20.5\nb\t2\t-9\nc\tNA\tNA\nd\tF\t31\n007\t1\t25\n")
    matrix = read(tmp_path / "x.pgen").take(slice(None))
    assert_array_equal(matrix.dense(), counts)
    assert (matrix.hard_calls, matrix.samples) == (not dosages, ["a", "b", "c", "d", "007"])
    assert list(matrix.annotations.to_pylist()[2].values()) == ["X", 3, "G", "A"]
    sex = ["male", "female", None, "female", "male"]
    assert matrix.facts["traits"] == {"bmi": [20.5, None, None, 31, 25], "sex": sex}
    write("x.psam", "#IID\na\nb\n")
    with pytest.raises(EdgewiseError, match="cannot be read as PLINK 2 genotypes"):
        read(tmp_path / "x.pgen")


def test_bgen(tmp_path, write):
    bgen = pytest.importorskip("bgen")
    chances = np.random.default_rng(0).dirichlet([1, 1, 1], (2, 3))
    chances[1, 2] = NA
    with bgen.BgenWriter(tmp_path / "x.bgen", 3) as writer:
        for at, own in enumerate(chances):
            writer.add_variant(f"id{at}", f"rs{at}", "01", at + 1, ["A", "G"], own, bit_depth=16)
        writer.add_variant("id", "rs", "01", 9, ["A", "G", "T"], np.full((3, 6), 1 / 6))
    with pytest.raises(EdgewiseError, match="does not name its samples"):
        read(tmp_path / "x.bgen")
    write("x.sample", "ID_1 ID_2 missing sex\n0 0 0 D\nf a 0 1\nf b 0 2\ng c 0 NA\n")
    matrix = read(tmp_path / "x.bgen")
    assert_allclose(matrix.dense(), chances @ [0, 1, 2], atol=1e-4)
    assert (matrix.variables, matrix.samples) == (["rs0", "rs1"], ["a", "b", "c"])
    assert list(matrix.annotations.to_pylist()[0].values()) == ["1", 1, "G", "A"]
    assert "left out 1 site with more than two alleles" in matrix.notes[0]
    with pytest.raises(EdgewiseError, match="cannot be read as BGEN"):
        read(write("cut.bgen", (tmp_path / "x.bgen").read_bytes()[:-90]))


@pytest.mark.parametrize("name", ["x.raw", "x.txt", "x.raw.gz"])
def test_raw_has_six_columns_that_are_no_markers(write, name):
    text = (
        "FID IID PAT MAT SEX PHENOTYPE a_1_G(/T) a_1_HET m2_C m2_HET\nf a 0 0 1 -9 0 0 2 0\nf b 0 0 2 1.5 1 1 NA NA\n"
    )
    matrix = read(write(name, text))
    assert (matrix.variables, matrix.samples) == (["a_1", "m2"], ["a", "b"])
    assert_array_equal(matrix.dense(), [[0, 1], [2, NA]])
    assert matrix.annotations["counted_allele"].to_pylist() == ["G", "C"]
    assert matrix.facts["traits"] == {"phenotype": [None, 1.5], "sex": ["male", "female"]}
    with pytest.raises(EdgewiseError, match="line 2, column 'm2_C': 3 is not a count"):
        read(write(name, text.replace("0 2 0", "0 3 0")))


def test_raw_equals_its_bed():
    raw, bed = (read(shared(f"reference/epistasis/sim.{suffix}")) for suffix in ("raw", "bed"))
    assert (raw.variables, raw.samples) == (bed.variables, bed.samples)
    assert_array_equal(raw.dense(), bed.dense())


@pytest.mark.parametrize(
    ("header", "samples"),
    [
        ("f_a 0_b_1 c_2_c_2", ["a", "b_1", "c_2"]),
        ("f_a g_a g_b", ["f a", "g a", "g b"]),
        ("f_1_a f_b f_c", ["f_1_a", "f_b", "f_c"]),
    ],
)
def test_traw(write, header, samples):
    matrix = read(
        write("x.traw", f"CHR SNP (C)M POS COUNTED ALT {header}\n1 m1 0 5 A G 0 NA 2\n23 m2 0 7 T C 1 0.5 0\n")
    )
    assert matrix.samples == samples
    assert_array_equal(matrix.dense(), [[0, NA, 2], [1, 0.5, 0]])
    assert list(matrix.annotations.to_pylist()[1].values()) == ["X", 7, "T", "C"]


def test_hapmap(write):
    sites = ["T/C TT CT CC NN", "A/G G R N A", "+/- + 0 - N", "A/C/G AA AC CG GG", "NA TT TT GT --"]
    text = "rs# alleles chrom pos strand assembly# center protLSID assayLSID panelLSID QCcode a b c d\n"
    for at, site in enumerate(sites):
        text += f"m{at} {site.replace(' ', f' 23 {at + 1} + NA NA NA NA NA NA ', 1)}\n"
    matrix = read(write("x.hmp.txt", text.replace(" ", "\t")))
    assert (matrix.variables, matrix.samples) == (["m0", "m1", "m2", "m4"], list("abcd"))
    assert_array_equal(matrix.dense(), [[0, 1, 2, NA], [2, 1, NA, 0], [0, 1, 2, NA], [2, 2, 1, NA]])
    assert list(matrix.annotations.to_pylist()[0].values()) == ["23", 1, "C", "T"]
    assert "left out 1 marker with more than two alleles" in matrix.notes[0]
    for stray in ("het", "XX"):
        with pytest.raises(EdgewiseError, match=f"line 2, column 'b': '{stray}' is no genotype"):
            read(write("x.hmp.txt", text.replace("CT", stray)))


@pytest.mark.parametrize(
    ("cells", "counts", "counted"),
    [
        ("AA AG GA GG NN", [0, 1, 1, 2, NA], "G"),
        ("A/A a/g G/A G|G --", [0, 1, 1, 2, NA], "G"),
        ("0/0 0/1 1|0 1/1 ./.", [0, 1, 1, 2, NA], "1"),
        ("1/1 1/2 2/1 2/2 0/0", [0, 1, 1, 2, NA], "2"),
        ("AA Aa aA aa NA", [0, 1, 1, 2, NA], "a"),
        ("C Y Y T N", [0, 1, 1, 2, NA], "T"),
        ("A H H B U", [0, 1, 1, 2, NA], "B"),
        ("B R R B -", [0, 2, 2, 0, NA], "R"),
        ("BB BR RB RR NN", [0, 1, 1, 2, NA], "R"),
        ("CC CN NC NN NA", [0, 1, 1, 2, NA], "N"),
    ],
)
def test_letters_become_counts(write, cells, counts, counted):
    matrix = read(write("x.tsv", f"marker a b c d e\nm1 {cells}\nm2 {cells}\n".replace(" ", "\t")))
    assert_array_equal(matrix.dense(), [counts, counts])
    assert matrix.hard_calls and matrix.annotations["counted_allele"].to_pylist() == [counted] * 2


@pytest.mark.parametrize("labels", ["WT KO WT KO", "T0 T1 T0 T7", "NY NJ NY NJ", "N S W S", "low high low mid"])
def test_other_labels_stay_groups(labels):
    matrix = read(pd.DataFrame({"group": labels.split()}, list("abcd")))
    assert [matrix.levels["group"][int(code)] for code in matrix.dense()[0]] == labels.split()


def test_a_stray_label_among_calls_is_a_question():
    calls = pd.DataFrame({"v": ["AA", "GA", "AG", "NN", "No call"]}, list("abcde"))
    with pytest.raises(EdgewiseError, match="pass --missing 'No call'"):
        read(calls)
    assert_array_equal(read(calls, missing="No call").dense(), [[0, 1, 1, NA, NA]])


def test_three_alleles_stay_groups_in_one_spelling():
    matrix = read(pd.DataFrame({"v": ["AC", "CA", "GG", "NN"]}, list("abcd")))
    assert matrix.levels == {"v": ["A/C", "G/G"]}
    assert_array_equal(matrix.dense(), [[0, 0, 1, NA]])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [([-1, 0, 1, 1], [0, 1, 2, 2]), ([0, -1, 1, 2], [0, NA, 1, 2]), ([1, 3, 4, -9], [1, 3, 4, NA])],
)
def test_numbers_below_zero(cells, expected):
    assert_array_equal(read(pd.DataFrame({"v": cells}, list("abcd"))).dense(), [expected])


@pytest.mark.parametrize("codes", ["1 2 3 4", "AC BC AD BD", "1 2 7 8"])
def test_a_four_way_cross_is_named(write, codes):
    rows = "".join(f"{at},{code},{code}\n" for at, code in enumerate(codes.split() * 3))
    with pytest.raises(EdgewiseError, match="four-way cross"):
        read(write("cross.csv", "y,m1,m2\n,1,2\n,0,0\n" + rows))


def test_a_dominant_marker_of_an_f2_is_no_four_way_cross(write):
    matrix = read(write("cross.csv", "y,m1,m2\n,1,2\n,0,0\n1,1,4\n2,2,4\n3,3,3\n4,2,4\n"))
    assert matrix.facts["cross"] == "intercross" and matrix.facts["partial_calls"]["not_2"] == [[1, 0], [1, 1], [1, 3]]


@pytest.mark.parametrize(
    ("header", "marker", "stray"),
    [
        (
            "rs#,alleles,chrom,pos,strand,assembly#,center,protLSID,assayLSID,panelLSID,QCcode",
            "m1,A/G,1,5,,,,,,,,AA,GG",
            "Total,,,,,,,,,,,40,40",
        ),
        ("CHR,SNP,(C)M,POS,COUNTED,ALT", "1,m1,0,5,A,G,0,2", ",Total,,,,,0,2"),
    ],
)
def test_a_row_of_totals_is_no_marker(write, header, marker, stray):
    with pytest.raises(EdgewiseError, match=r"line 3.*no marker"):
        read(write("x.csv", f"{header},a,b\n{marker}\n{stray}\n"))


@pytest.mark.parametrize(
    ("header", "row", "codes"),
    [
        ("@name:BXD\n@mat:B\nChr,Locus,cM,Mb", "1,{},0.5,1.5", "BHD"),
        ("CHROM,POS,ID,REF,ALT,QUAL", "1,7,{},A,G,50", ["0/0", "0/1", "1/1"]),
        ("chr,rsid,pos,allele1,allele2,MAF", "1,{},7,A,G,0.3", "012"),
    ],
)
def test_descriptions_of_markers_are_no_samples(write, header, row, codes):
    counts = [[0, 1, 2, 0], [2, 2, 1, 0], [1, 0, 0, 2]]
    rows = (",".join([row.format(f"rs{at}"), *(codes[count] for count in own)]) for at, own in enumerate(counts))
    matrix = read(write("x.txt", "\n".join([f"{header},a,b,c,d", *rows]).replace(",", "\t")))
    assert (matrix.variables, matrix.samples) == (["rs0", "rs1", "rs2"], list("abcd"))
    assert_array_equal(matrix.dense(), counts)


def test_a_ped_is_not_read_as_a_table(write):
    with pytest.raises(EdgewiseError, match="plink --make-bed"):
        read(write("x.ped", "f a 0 0 1 2 A A G T\nf b 0 0 2 1 A G T T\n"))
