"""STRING: the protein.links downloads, the table that its web page exports, and that of its API."""

import re
from typing import Any

import numpy as np

from edgewise.contract.reading import Reading
from edgewise.data.ids import heading
from edgewise.data.pair_keys import repeated_rows
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, some, unknown
from edgewise.inputs.networks.databases import Interactions, coded, listed, refuse_options
from edgewise.inputs.text.source import TableSource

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
    exported, asked = default[0] != "protein1", reading.channel or reading.score_column
    refuse_options(source, reading, "STRING", "evidence_type", "id_type")
    channels = _channels(source, asked)
    names = {"source": reading.source_column or default[0], "target": reading.target_column or default[1]}
    names |= {name: name for name in channels}
    table = source.read_text({new: source.column(old) for new, old in names.items()}, numbers=channels)
    rows, score = Interactions(table, "pair"), _score(table, channels, scale=1 if exported else 1000)
    rows.wanted = ~repeated_rows(rows.one, rows.other, len(rows.ids), [score])
    table.note(f"read as STRING, each pair once, with the score from {' and '.join(channels)}")
    if not exported and all(map(TAXON_PREFIX.match, rows.ids)):
        taxa, taxon = np.unique([name.partition(".")[0] for name in rows.ids], return_inverse=True)
        if len(taxa) > 1 or reading.organism:
            for name, end in (("taxon_a", rows.one), ("taxon_b", rows.other)):
                table.data = table.data.append_column(name, coded(taxon[end], taxa.tolist()))
            rows.keep_organism(reading.organism)
        if len(taxa) == 1 or reading.organism != "all":
            rows.ids = [name.partition(".")[2] for name in rows.ids]
            table.note(f"ids are without their taxon, as in {rows.ids[0]}")
    else:
        refuse_options(source, reading, "STRING", "organism")
    rows.keep(score > 0, f"with no {' or '.join(channels)} evidence")
    one, other, score = (column[rows.wanted] for column in (rows.one, rows.other, score))
    meaning, channel = f"STRING's confidence from {' and '.join(channels)}", ",".join(channels) if asked else ""
    return rows.network(one, other, {"score": score}, directed=False, format="STRING", score=meaning, channel=channel)


def _channels(source: TableSource, asked: str | None) -> list[str]:
    columns = [name for name in source.header if not _NO_CHANNEL.fullmatch(heading(name))]
    known = {heading(name): name for name in columns}
    for spellings in (list(map(heading, same)) for same in _SAME_CHANNEL):
        if column := next((known[name] for name in spellings if name in known), None):
            known = dict.fromkeys(spellings, column) | known
    for name in (names := listed(asked or COMBINED)):
        if heading(name) not in known:
            if len(set(known.values())) == 1:
                raise EdgewiseError(
                    f"{source.origin} has only the combined score. For --channel {name}, download the file whose name "
                    "has links.detailed in it."
                )
            raise unknown(f"channel in {source.origin} named", name, columns)
    chosen = list(dict.fromkeys(known[heading(name)] for name in names))
    if len(chosen) > 1 and known["combined"] in chosen:
        raise EdgewiseError(f"--channel {some(chosen)}: the combined score already holds the others. Leave it out.")
    return chosen


def _score(table: Table, channels: list[str], scale: float) -> np.ndarray:
    """The score that STRING would give from these channels alone, and 0 where none has evidence."""
    doubt: Any = 1
    for channel in channels:
        values = table.numbers(channel)
        if not 0 <= values.min() <= values.max() <= 1000:
            row = int(np.argmin((values >= 0) & (values <= 1000)))
            raise table.error(row, channel, "STRING's scores lie between 0 and 1000. Check that the file is whole.")
        if len(channels) == 1:
            return values
        doubt *= np.minimum((1 - values / scale) / (1 - _CHANCE), 1)
    return np.where(doubt < 1, scale * (1 - (1 - _CHANCE) * doubt), 0).round(6)
