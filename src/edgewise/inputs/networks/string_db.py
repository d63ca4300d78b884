"""STRING: the protein.links downloads, the table that its web page exports, and that of its API."""

import re

import numpy as np
import pyarrow as pa

from edgewise.contract.reading import Reading
from edgewise.data.ids import heading
from edgewise.data.pair_keys import repeated_rows
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, some, unknown
from edgewise.inputs.networks.databases import Choice, coded, listed, refuse_options
from edgewise.inputs.text.source import Kind, TableSource

COMBINED = "combined_score"
TAXON_PREFIX = re.compile(r"(\d+)\.(?=.)")

_CHANCE = 0.041
"""The confidence that STRING gives to a random pair. Every channel includes it, and it must count only once."""
_TABLES = (
    ("protein1", "protein2", COMBINED),
    ("preferredName_A", "preferredName_B", "score"),
    ("node1", "node2", "node1_string_id"),
    ("node1", "node2", "node1_string_internal_id"),
)
"""The ends, and a column that marks the table: the downloads, the API, and the web page now and before."""
_NO_CHANNEL = re.compile(r"|homology|ncbitaxonid|(protein|node|stringid|preferredname)[12ab](.*id)?")
_SAME_CHANNEL = (
    ("combined", "score", "combined_score"),
    ("neighborhood", "nscore", "neighborhood_on_chromosome"),
    ("fusion", "fscore", "gene_fusion"),
    ("cooccurence", "pscore", "phylogenetic_cooccurrence", "cooccurrence"),
    ("coexpression", "ascore"),
    ("experimental", "escore", "experimentally_determined_interaction", "experiments"),
    ("database", "dscore", "database_annotated"),
    ("textmining", "tscore", "automated_textmining"),
)
"""Each channel as the downloads, the API and the web page spell it."""


def read_string(source: TableSource, reading: Reading) -> Table | None:
    default = next((ends for *ends, mark in _TABLES if None not in map(source.find, (*ends, mark))), None)
    if default is None or source.find(COMBINED, "escore") is None:
        return None
    exported = default[0] != "protein1"
    ends = {"source": reading.source_column or default[0], "target": reading.target_column or default[1]}
    refuse_options(source, reading, "STRING", "evidence_type", "id_type")
    asked = reading.channel or reading.score_column
    channels = _channels(source, asked)
    columns: dict[str, tuple[int, Kind]] = {end: (source.column(name), "text") for end, name in ends.items()}
    table = source.read(columns | {name: (source.column(name), "number") for name in channels})
    one, other, ids = table.shared_codes("source", "target")
    score = combine([_confidence(table, name) for name in channels], scale=1 if exported else 1000)
    choice = Choice(table, "pair")
    choice.rows &= ~repeated_rows(one, other, len(ids), [score])
    table.note(f"read as STRING, each pair once, with the score from {' and '.join(channels)}")
    prefixes = [TAXON_PREFIX.match(name) for name in ids]
    if not exported and all(prefixes):
        taxa, taxon = np.unique([prefix[1] for prefix in prefixes if prefix], return_inverse=True)
        if len(taxa) > 1 or reading.organism:
            choice.organism((taxon[one], taxon[other]), dict.fromkeys(taxa.tolist(), ""), reading.organism)
        if len(taxa) == 1 or reading.organism != "all":
            ids = [name.partition(".")[2] for name in ids]
            table.note(f"ids are without their taxon, as in {ids[0]}")
    else:
        refuse_options(source, reading, "STRING", "organism")
    choice.keep(score > 0, f"with no {' or '.join(channels)} evidence")
    one, other, score = one[choice.rows], other[choice.rows], score[choice.rows]
    data = {"source": coded(one, ids), "target": coded(other, ids), "score": score}
    facts = {"directed": False, "format": "STRING", "score": f"STRING's confidence from {' and '.join(channels)}"}
    facts |= {"channel": ",".join(channels)} if asked else {}
    return Table(table.origin, data=pa.table(data), facts=facts, notes=table.notes)


def _channels(source: TableSource, asked: str | None) -> list[str]:
    columns = [name for name in source.header if not _NO_CHANNEL.fullmatch(heading(name))]
    known = {heading(name): name for name in columns}
    for spellings in (list(map(heading, same)) for same in _SAME_CHANNEL):
        if column := next((known[name] for name in spellings if name in known), None):
            known = dict.fromkeys(spellings, column) | known
    chosen = []
    for name in listed(asked or COMBINED):
        if heading(name) not in known:
            if len(set(known.values())) == 1:
                raise EdgewiseError(
                    f"{source.origin} has only the combined score. For --channel {name}, download the file whose name "
                    "has links.detailed in it."
                )
            raise unknown(f"channel in {source.origin} named", name, columns)
        chosen.append(known[heading(name)])
    chosen = list(dict.fromkeys(chosen))
    if len(chosen) > 1 and known["combined"] in chosen:
        raise EdgewiseError(f"--channel {some(chosen)}: the combined score already holds the others. Leave it out.")
    return chosen


def _confidence(table: Table, channel: str) -> np.ndarray:
    values = table.numbers(channel)
    if not 0 <= values.min() <= values.max() <= 1000:
        row = int(np.argmin((values >= 0) & (values <= 1000)))
        raise table.error(row, channel, "STRING's scores lie between 0 and 1000. Check that the file is whole.")
    return values


def combine(channels: list[np.ndarray], scale: float) -> np.ndarray:
    """The score that STRING would give from these channels alone, and 0 where none has evidence."""
    if len(channels) == 1:
        return channels[0]
    doubt = np.ones(len(channels[0]))
    for values in channels:
        doubt *= np.minimum((1 - values / scale) / (1 - _CHANCE), 1)
    return np.where(doubt < 1, scale * (1 - (1 - _CHANCE) * doubt), 0).round(6)
