"""Columns and rows of a matrix that are no measurements: known by name, left out by --columns, or suspected."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from edgewise.data.arrow import from_numpy, from_text, to_numpy
from edgewise.data.ids import SPREAD, encode, heading, id_shape
from edgewise.data.matrix import Matrix
from edgewise.data.numbers import parse_numbers
from edgewise.errors import EdgewiseError, some

_POSITIONS = re.compile(
    r"(?P<chromosome>(gene)?chr|chrom|chromosome|chromosomename|seqnames?|seqid|contig)|(?P<position>pos|position|bp)"
    r"|(?P<start>(chrom|gene|tx)?start(pos|position|bp)?)|(?P<end>(chrom|gene|tx)?(end|stop)(pos|position|bp)?)"
    r"|(?P<strand>(gene)?strand|strd)"
)
_DESCRIPTIONS = re.compile(
    r"(gene|transcript|feature|exonic|effective|eff)?(length|width)|(percent)?gc(content|percent)?|tss"
    r"|(gene|transcript|protein|probe|ensembl|ensemblgene|externalgene|entrez|entrezgene|ncbigene|hgnc|refseq|uniprot)"
    r"(s|ids?|names?|symbols?|title|(bio)?type|description)?|symbol|name|description|annotation|biotype|locus"
    r"|(row)?(total|sum|mean|average|median)s?|basemean[ab]?|aveexpr|log2?(fc|foldchange|cpm)|lfcse|stat|pval(ue)?"
    r"|padj|adjpval|(pg)?qval(ue)?|fdr|[gp]weight|gorder|copies|foldchange|locusid|cytoband|n(proteotypic)?sequences"
    r"|numberpsm|maxpepprob|referenceintensity|tffamily|callrate|row(mz|retentiontime)|(mz|rt)(med|min|max)|npeaks"
)
_HTSEQ = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
_STAR = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
SUMMARIES = frozenset([*_HTSEQ, *(mark + name for mark in ("__", "X__") for name in _HTSEQ), *_STAR, "EWEIGHT"])
"""Rows that count the reads that went to no gene. R puts an X before a column's leading underscore."""
MEASURE = re.compile(
    r"(?i)(?<![a-z])(abundances?|(?:read)?counts?|length|cov|[tc]pm|[fr]pkm|conf_(?:lo|hi)|raw|norm(?:ali[sz]ed)?"
    r"|intensity|(?:max)?lfq|ibaq|peptides|unshared|log ratio)(?![a-z])"
)
"""The words that tell apart the columns of one sample, as in the tables of tximport, Cufflinks, MaxQuant and CPTAC."""
OF_SAMPLES = (
    "age sex gender batch group condition treatment replicate lane plate libsize librarysize label class time cluster "
    "ncountrna nfeaturerna percentmt seuratcluster numotus total totalread totalcount sum mean average unmapped "
    "median stddev"
)
"""Headings that describe the samples of an expression table."""
OF_INDIVIDUALS = f"{OF_SAMPLES} pop population superpop subpop breed strain family fid pheno phenotype status"
OF_PLINK = re.compile(r"(?i)\b([FS]ID|PAT MAT|SOL(?= C1\b)|CNT CNT2|(?:NMISS_)?ALLELE_CT|DENOM|NAMED_ALLELE_\w+)\b")
"""PLINK's bookkeeping, in a header joined by spaces. By itself, MAT or SOL may well be a trait."""
OF_VARIANTS = {"cm", "mb", "alleles", "allele1", "allele2", "ref", "alt", "qual", "filter", "info", "format", "maf"}
"""Headings that describe the markers of a table of genotypes. Elsewhere, CM or Ref may well be a sample."""
EDGE_COLUMNS = 40
"""Descriptions are looked for this far from either side."""
_QUALITY = {"detection", "pval", "pvalue", "stderr", "nbeads"}
_AVERAGES = {"mean", "avg", "average", "median", "stdev"}
_OTHER_SCALE = 20
_MANY_SAMPLES = 5
_ROWS_JUDGED = 1000
_CELLS_JUDGED = 1 << 17


def position_name(name: str) -> str | None:
    return found.lastgroup if (found := _POSITIONS.fullmatch(heading(name))) else None


def describes_variables(name: str) -> bool:
    """Whether a name where the samples stand is that of something else, such as featureCounts' Length."""
    known = position_name(name) or _DESCRIPTIONS.fullmatch(heading(name)) or SPREAD.fullmatch(name)
    return not name[-1:].isdigit() and bool(known)


def known_descriptions(names: list[str]) -> list[int]:
    places = range(len(names))
    return [at for at in sorted({*places[:EDGE_COLUMNS], *places[-EDGE_COLUMNS:]}) if describes_variables(names[at])]


def matching(item: str, names: Sequence[str]) -> list[int]:
    """The positions of the names that an item of --columns matches."""
    bare = item.removeprefix("^")
    return [at for at, name in enumerate(names) if name == bare or fnmatchcase(name, bare)]


def chosen(names: Sequence[str], items: list[str]) -> list[int]:
    """The positions that the items leave. Choosing none of a table leaves it whole."""
    dropped = {at for item in items if item[0] == "^" for at in matching(item, names)}
    wanted = {at for item in items if item[0] != "^" for at in matching(item, names)}
    return sorted((wanted or set(range(len(names)))) - dropped)


def spelt_out(items: list[str], prefix: str, names: Sequence[str]) -> list[str]:
    """The items with a name in place of each number that follows this prefix."""
    named = {f"{sign}{prefix}{at}": sign + name for sign in ("", "^") if items for at, name in enumerate(names, 1)}
    return [named.get(item, item) for item in items]


def may_name_a_sample(item: str, samples: Sequence[str]) -> bool:
    """A pattern that many samples share, such as liver_*, is no one's id unless it has a number in it."""
    found = [at for at in matching(item, samples) if not describes_variables(samples[at])]
    shared = len(found) >= _MANY_SAMPLES and not any(map(str.isdigit, item))
    return bool(found and not shared and MEASURE.sub("", item).strip("^*._"))


def positions_in(columns: dict[str, list[str]], zero_based: bool) -> pa.Table | None:
    """Chromosome, start, end (from 1, inclusive), strand and position, from the columns of these names.

    featureCounts lists every exon, with semicolons between them; a gene then spans those on its first chromosome.
    """
    if "chromosome" not in columns or len(columns) < 2:
        return None
    exons = {name: pc.split_pattern(from_text(cells), ";") for name, cells in columns.items()}
    chromosomes = exons["chromosome"]
    first = chromosomes.values.take(chromosomes.offsets[:-1])
    own_chromosome = to_numpy(pc.equal(chromosomes.values, first.take(chromosomes.value_parent_indices())))
    found = {"chromosome": encode(first).dictionary_decode()}
    for name, outermost in (("start", np.fmin), ("end", np.fmax), ("position", np.fmin)):
        if (parts := exons.get(name)) is not None:
            grouped = pc.match_substring_regex(parts.values, r"^\d{1,3}(\D\d{3})+$")  # Positions have no decimals.
            digits = pc.replace_substring_regex(parts.values, r"\D", "")
            numbers = parse_numbers(pc.if_else(grouped, digits, parts.values))[0]
            wanted = own_chromosome if parts.offsets == chromosomes.offsets else True
            numbers = np.where(np.isfinite(numbers) & wanted, numbers, np.nan)
            numbers = outermost.reduceat(numbers, to_numpy(parts.offsets)[:-1])
            column = from_numpy(numbers + (zero_based and name == "start"))
            found[name] = pc.if_else(pc.is_nan(column), pa.NA, column).cast(pa.int64(), safe=False)
    if "strand" in columns:
        strands = ({"1": "+", "-1": "-"}.get(cell, cell.partition(";")[0]) for cell in columns["strand"])
        found["strand"] = encode(from_text(strands)).dictionary_decode()
    return pa.table(found)


def unlike_the_samples(values: np.ndarray, samples: list[str], partners: bool = False) -> tuple[list[int], str]:
    """The columns of a variables-by-samples matrix that are plainly something else, and how the first one shows it.

    A column must differ both by a wide margin and by six robust standard deviations of the columns. One whose name is
    numbered like the others' is a sample, however poor, unless its values are twenty times theirs. So is
    any of the `partners` of profiles, unless most are numbered alike: a hub is no stranger.
    """
    if min(values.shape) < 3 or len(samples) < 4:
        return [], ""
    rows = min(_ROWS_JUDGED, max(_CELLS_JUDGED // len(samples), 50))
    values = np.array(values[:: -(-len(values) // rows)], np.float64)
    if (gaps := np.isnan(values)).any():
        values = values[~gaps.all(axis=1)]
        values = np.where(np.isnan(values), np.nanmedian(values, axis=1, keepdims=True), values)
    if not values.size or (np.abs(values).max() <= 4 and len(np.unique(values[:50])) <= 5):  # sets, or genotypes
        return [], ""
    shapes = id_shape("\n".join(samples)).split("\n")
    shared = Counter(shapes)
    named_apart = np.array([shared[shape] < 2 or "0" not in shape for shape in shapes[: len(samples)]])
    if named_apart.mean() >= 0.5:  # The names tell nothing, so the place must: descriptions stand at either side.
        named_apart[slice(None) if partners else slice(8, -8)] = False
    sizes = np.abs(values).mean(axis=0)
    if not named_apart.any() and sizes.max() <= 20 * np.median(sizes):
        return [], ""
    whole = (values == np.rint(values)).all(axis=0) & (values > 4).any(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        size, spread = _apart(np.log(sizes)), _apart(np.log(values.std(axis=0)))
        many, typical = len(values) >= 30, np.median(values, axis=1)
        towering = (np.abs(values) > 10 * np.abs(typical)[:, None]).mean(axis=0) > 0.75
        margin = np.log(10 if not many else 2 if len(samples) >= 12 and named_apart.mean() < 0.25 else 4)
        signs = {
            "its values are far larger": (towering & (size > np.log(20))) | (named_apart & (size > margin)),
            "its values are far smaller": named_apart & (size < -margin),
            "its values vary far more": named_apart & many & (spread > np.log(4)),
            "it alone holds whole numbers": named_apart & many & whole & (whole.mean() < 0.25),
        }
        if many and named_apart.any():
            logs = np.arcsinh(np.column_stack([values, typical]) / (np.median(np.abs(typical)) or 1))
            logs = (logs - logs.mean(axis=0)) / logs.std(axis=0)
            agreement = logs[:, -1] @ logs[:, :-1] / len(logs)
            usual = np.median(np.nan_to_num(agreement))
            signs["it does not follow the genes' usual levels"] = (
                named_apart & (usual > 0.7) & (_apart(agreement) < -usual / 2)
            )
    unlike = np.flatnonzero(np.any(list(signs.values()), axis=0)).tolist()
    return unlike, next((sign for sign, marks in signs.items() if unlike and marks[unlike[0]]), "")


def check_one_measure(matrix: Matrix, items: list[str], partners: bool) -> None:
    """Ask if the columns hold several quantities, as in tximport's tables or beside an array's detection p-values."""
    everything = f"pass --columns '{','.join(['*', *items])}' if all are samples."
    measured = {name: heading(MEASURE.sub("", name)) for name in matrix.samples if MEASURE.search(name)}
    owners = Counter(measured.get(name) or heading(name) for name in matrix.samples if measured)
    twice = [name for name, owner in measured.items() if owner and owners[owner] > 1]
    if 2 * len(twice) > len(measured):
        uses = Counter(word for name in twice for word in MEASURE.findall(name))
        kinds = sorted(uses, key=lambda word: ("LFQ" not in word, "count" not in word, uses[word], -len(word)))
        raise EdgewiseError(
            f"{matrix.origin} has several measures of each sample ({some(kinds)}). Choose one, as with "
            f"--columns '*{kinds[0]}*' or '^*{kinds[0]}*', or {everything}"
        )
    if partners or len(matrix.values) < 30:
        return
    words = [set(re.findall(r"[A-Za-z]{3,}", name)) for name in matrix.samples[:_ROWS_JUDGED]]
    sizes = np.abs(np.nan_to_num(matrix.values[:: len(matrix.values) // 100 + 1, : len(words)])).mean(axis=0)
    for word, count in sorted(Counter(word for own in words for word in own).items()):
        averages = word.lower() in _AVERAGES and 2 * count < len(words) and word not in items
        if averages or max(2, len(words) / 10) <= count <= len(words) - 2:
            marked = np.array([word in own for own in words])
            known = averages or word.lower() in _QUALITY
            if known or 0 < _OTHER_SCALE * np.median(sizes[marked]) < np.median(sizes[~marked]):
                raise EdgewiseError(
                    f"{matrix.origin}: the columns with {word!r} in their names seem to hold another quantity than "
                    f"the rest. Leave them out with --columns '{','.join([*items, f'^*{word}*'])}', or {everything}"
                )


def _apart(measures: np.ndarray) -> np.ndarray:
    """Each measure less the median, or 0 where that is within six robust standard deviations."""
    finite = np.isfinite(measures)
    if not finite.any():
        return np.zeros(len(measures))
    gaps = np.where(finite, measures - np.median(measures[finite]), 0)
    return np.where(np.abs(gaps) > 6 * 1.4826 * np.median(np.abs(gaps[finite])), gaps, 0)
