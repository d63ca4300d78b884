"""The VCF reader, against htslib and against the specification."""

import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from edgewise import EdgewiseError
from tests.inputs.genotype_files import NA, read, vcf
from tests.support import shared


def bgzf(text, size=300):
    """As section 4.1 of the SAM specification lays it out. The last block is the end marker."""
    data, blocks = text.encode(), []
    for part in [*(data[at : at + size] for at in range(0, len(data), size)), b""]:
        packed = zlib.compress(part, wbits=-15)
        header = struct.pack("<4BI2BH2BHH", 31, 139, 8, 4, 0, 0, 255, 6, 66, 67, 2, len(packed) + 25)
        blocks.append(header + packed + struct.pack("<II", zlib.crc32(part), len(part)))
    return blocks


def random_vcf(rng, samples):
    def call(alts, odd):
        alleles = [str(rng.integers(alts + 1)) if rng.random() > odd / 2 else "." for _ in range(2)]
        return rng.choice(["/", "|"]).join(alleles[: 1 + (rng.random() > odd)])

    def dosage(alts, odd, ploidy):
        forms = rng.choice(["{:.0f}", "{:.1f}", "{:.3f}", "{:.4f}", "{:.7f}", "{:.3e}"], alts)
        return "." if rng.random() < odd else ",".join(form.format(ploidy * rng.random()) for form in forms)

    def cell(keys, alts, odd):
        called = call(alts, odd)
        ploidy = 1 if "GT" in keys and not set(called) & set("/|") else 2
        return [called if key == "GT" else dosage(alts, odd, ploidy) if key == "DS" else "17" for key in keys]

    lines = []
    for site in range(120):
        alts, odd = rng.choice([1, 1, 1, 2, 11]), rng.choice([0, 0.3])
        keys = rng.choice(["GT", "GT", "GT:DP", "GT:DS", "GT:DP:DS", "DS", "DP:DS"]).split(":")
        cells = [cell(keys, alts, odd) for _ in range(samples)]
        cells[1:] = [cell[:1] if rng.random() < odd else cell for cell in cells[1:]]
        alt = ",".join("C" * (1 + allele) for allele in range(alts))
        lines.append(f"1 {site + 1} . A {alt} . PASS . {':'.join(keys)} {' '.join(map(':'.join, cells))}\n")
    return vcf("".join(lines), [f"s{number}" for number in range(samples)])


def by_htslib(path, dosages):
    rows = []
    for record in pytest.importorskip("cyvcf2").VCF(str(path)):
        if "DS" in record.FORMAT and (dosages or "GT" not in record.FORMAT):
            found, calls = record.format("DS").T, record.genotypes if "GT" in record.FORMAT else []
            if any(len(call) == 2 and call[0] >= 0 for call in calls):
                found = found * [2 / (len(call) - 1) for call in calls]
            rows += [found[allele] if allele < len(found) else found[0] for allele in range(len(record.ALT))]
        else:
            calls = [call[:-1] for call in record.genotypes]
            for allele in range(1, len(record.ALT) + 1):
                rows.append([NA if -1 in call else 2 * call.count(allele) / len(call) for call in calls])
    return np.array(rows)


@pytest.mark.parametrize(("samples", "dosages"), [(1, False), (5, True), (16, False), (67, True)])
def test_random_files_equal_htslibs_reading(write, monkeypatch, samples, dosages):
    monkeypatch.setattr("edgewise.inputs.genotypes.vcf._BYTES_AT_A_TIME", 200)
    text = random_vcf(np.random.default_rng(samples), samples)
    plain = write("x.vcf", text)
    blocked = write("blocked.vcf.bgz", b"".join(bgzf(text)))
    genotypes = read(blocked, dosages=dosages)
    assert_allclose(genotypes.dense(), by_htslib(plain, dosages), atol=2e-5, rtol=0)
    for other in (plain, write("x.vcf.gz", text), write("crlf.vcf", "\ufeff" + text.replace("\n", "\r\n\r\n").strip())):
        assert read(other, dosages=dosages).digest() == genotypes.digest()


def test_bcf_equals_its_text(write, tmp_path):
    cyvcf2 = pytest.importorskip("cyvcf2")
    text = write("x.vcf", vcf("1 10 a A G,T . . . GT 0/1 2|2 ./.\n1 20 b A G . . . GT 1 0/0 0/1\n"))
    source = cyvcf2.VCF(str(text))
    writer = cyvcf2.Writer(str(tmp_path / "x.bcf"), source, mode="wb")
    for record in source:
        writer.write_record(record)
    writer.close()
    assert_array_equal(read(tmp_path / "x.bcf").dense(), [[1, 0, NA], [0, 2, NA], [2, 0, 1]])
    with pytest.raises(EdgewiseError, match="end marker of BGZF is missing"):
        read(write("cut.bcf", (tmp_path / "x.bcf").read_bytes()[:-28]))


def test_each_alt_allele_is_counted(write):
    lines = "1 10 rs1 A G . PASS . GT 0/1 |1|1 ./.\n1 20 rs2 A C,T . . . GT 1/2 0/2 ./1\n"
    lines += "1 30 rs3 A G . LowQual . GT 0/1 0/1 0/1\nX 40 . C T . . . GT 1 0/1 0\nX 50 . C . . . . GT 0 0 0\n"
    matrix = read(write("x.vcf", vcf(lines)))
    assert matrix.variables == ["rs1", "1:20:A:C", "1:20:A:T", "X:40:C:T"]
    assert_array_equal(matrix.dense(), [[1, 2, NA], [1, 0, NA], [1, 1, NA], [2, 1, 0]])
    assert matrix.annotations["counted_allele"].to_pylist() == ["G", "C", "T", "T"]
    assert matrix.notes[:3] == [
        "x.vcf: left out 1 site that failed a FILTER (LowQual).",
        "x.vcf: left out 1 site with no ALT allele.",
        "x.vcf: split 1 site with several ALT alleles, one variant each.",
    ]


def test_an_imputation_servers_labels_are_no_failure(write):
    filters = ["PASS;GENOTYPED", "GENOTYPED", "GENOTYPED_ONLY", ".", "q10;s50", "GENOTYPED;LowR2"]
    lines = "".join(f"1 {at + 1} v{at} A G . {name} . GT 0/1 0/0 1/1\n" for at, name in enumerate(filters))
    assert read(write("x.vcf", vcf(lines))).variables == ["v0", "v1", "v2", "v3"]


def test_chromosomes_keep_their_names(write):
    lines = "".join(f"{name} 5 v{name} A G . . . GT 0/1 0/0 1/1\n" for name in ("23", "chr24", "25"))
    assert read(write("x.vcf", vcf(lines))).annotations["chromosome"].to_pylist() == ["23", "chr24", "25"]


def test_dosages_beside_calls_are_mentioned_and_can_be_read(write):
    path = write("x.vcf", vcf("1 5 v A G . . . GT:DS 0/0:0.2 0/1:0.9001 1/1:1.7\n"))
    assert read(path).dense().tolist() == [[0, 1, 2]]
    assert "read the calls (GT) of 1 site with dosages (DS) too; --dosages" in read(path).notes[0]
    assert_array_equal(read(path, dosages=True).dense(), np.float32([[0.2, 0.9001, 1.7]]))


def test_a_haploid_dosage_counts_twice(write):
    """The first site is as `plink2 --vcf x.vcf dosage=DS` reads it."""
    lines = "X 5 x A G . . . GT:DS 1:0.9 0:0.125 0/1:0.9 .:0.5\n1 5 v A G . . . GT:DS .:1.5 .:0.5 0/1:1 0/0:0\n"
    genotypes = read(write("x.vcf", vcf(lines, "abcd")), dosages=True)
    assert_array_equal(genotypes.dense(), np.float32([[1.8, 0.25, 0.9, 1], [1.5, 0.5, 1, 0]]))
    with pytest.raises(EdgewiseError, match=r"column 10 has no dosage from 0 to 2 \(1 if haploid\)"):
        read(write("x.vcf", vcf(lines.replace("1:0.9 0:", "1:1.9 0:"), "abcd")), dosages=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 20 b A G . . . GT 0/1", "fewer cells"),
        ("1 20 b A G", "fewer cells"),
        ("1 20 b A G . . . GT 0/1 0/1 0/1 0/1", "more cells"),
        ("1 20 b A G . . . GT 0/1 0/1 0/", "column 12 holds no call"),
        ("1 20 b A G . . . GT 0/1 0/2 0/1", "column 11 holds no call"),
        ("1 20 b A G . . . GT 0/1 A/G 0/1", "column 11 holds no call"),
        ("1 20 b A G . . . GT 0/1/1 0/1 0/1", "column 10 has over two alleles"),
        ("1 20 b A G . . . DS 0 2.5 1", "column 11 has no dosage"),
        ("1 20 b A G . . . DS 0 -1 1", "column 11 has no dosage"),
        ("1 20 b A G . . . DS 0 0,5 1", "column 11 has no dosage"),
        ("1 20 b A G . . . DS 0 - 1", "column 11 has no dosage"),
        ("1 20 b A G,T . . . DS 0,1 1 1,0", "column 11 has no dosage"),
        ("1 20 b A G . . . DP 3 4 5", "no GT, nor a DS"),
        ("1 2e1 b A G . . . GT 0/1 0/1 0/1", "POS is not a whole number"),
    ],
)
def test_a_bad_line_is_named(write, monkeypatch, line, message):
    monkeypatch.setattr("edgewise.inputs.genotypes.vcf._BYTES_AT_A_TIME", 50)
    good = "".join(f"1 {at} v{at} A G . . . GT 0/1 0/1 0/1\n" for at in range(1, 10))
    with pytest.raises(EdgewiseError, match=f"line 16: .*{message}"):
        read(write("x.vcf", vcf(f"{good}{line}\n")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("marker,a\nm1,0\n", "cannot be read as VCF"),
        ("", "cannot be read as VCF"),
        (vcf(""), "has no variant"),
        (vcf("1 5 v A G . . . GT\n", []), "no samples"),
        (vcf("1 5 v A G . . . GT 0 0 0\n", "aab"), "duplicate sample ids"),
        (vcf("1 5 v A G . . . GT 0 0 0\n" * 2), "duplicate variant ids: 1:5:A:G"),
    ],
)
def test_broken_files_are_explained(write, text, message):
    with pytest.raises(EdgewiseError, match=message):
        read(write("x.vcf", text))


def test_a_cut_or_damaged_file_is_refused(write):
    text = vcf("".join(f"1 {at} v{at} A G . . . GT 0/1 0/1 0/1\n" for at in range(1, 40)))
    blocks = bgzf(text)
    for name, data, message in [
        ("between.vcf.bgz", b"".join(blocks[:-2]), "end marker of BGZF is missing"),
        ("within.vcf.bgz", b"".join(blocks)[:-40], "end marker of BGZF is missing"),
        ("sum.vcf.bgz", b"".join([blocks[0][:-8], bytes(4), blocks[0][-4:], *blocks[1:]]), "block is damaged"),
        ("gap.vcf.bgz", b"".join([blocks[0], blocks[1][5:], *blocks[2:]]), "no BGZF block starts"),
    ]:
        with pytest.raises(EdgewiseError, match=message):
            read(write(name, data))
    plain = write("plain.vcf.gz", text)
    plain.write_bytes(plain.read_bytes()[:-20])
    with pytest.raises(EdgewiseError, match="cannot be read as VCF"):
        read(plain)


def test_a_real_vcf():
    path = shared("data/qtl/1kg_chr21_start.vcf.gz")
    calls = read(path).dense()
    minor = np.minimum(calls.mean(axis=1), 2 - calls.mean(axis=1)) / 2
    assert (calls.shape, (minor < 0.01).sum(), (minor == 0).sum(), (minor >= 0.05).sum()) == ((600, 2504), 566, 3, 28)
