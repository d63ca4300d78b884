"""OmniPath's interaction tables, whose columns depend on the query that fetched them."""

import numpy as np

from edgewise.contract.reading import Reading
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, counted
from edgewise.inputs.networks.databases import Interactions, coded, listed, refuse_options
from edgewise.inputs.text.source import TableSource

_FLAGS = ("is_directed", "is_stimulation", "is_inhibition")
_CARRIED = ("type", "dorothea_level", "sources")
_TRUTH = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


def read_omnipath(source: TableSource, reading: Reading) -> Table | None:
    if any(source.find(name) is None for name in _FLAGS) or source.find("source", "source_genesymbol") is None:
        return None
    datasets = [name for name in listed(reading.channel) if source.find(name) is not None]
    rows = Interactions(table := _read_columns(source, reading, datasets))
    if "taxon_a" in table:
        rows.keep_organism(reading.organism)
    elif reading.organism != "all":
        refuse_options(source, reading, "OmniPath", "organism")
    if kinds := listed(reading.evidence_type):
        source.column("type")
        rows.keep(rows.having("type", kinds, "interaction type"), "of another type")
    wanted = [_flag(table, f"in {name}") for name in datasets]
    if resources := [name for name in listed(reading.channel) if name not in datasets]:
        source.column("sources")
        wanted.append(rows.having("sources", resources, "resource", separator=";"))
    if wanted:
        rows.keep(np.any(wanted, axis=0), "from other resources")

    directed, stimulates, inhibits = (_flag(table, name) for name in _FLAGS)
    kept, mirrored = np.flatnonzero(rows.wanted), np.flatnonzero(rows.wanted & ~directed & (rows.one != rows.other))
    both = np.append(kept, mirrored)
    columns = {"score": table.numbers("score")[both]} if "score" in table else {}
    columns["effect"] = coded((stimulates + 2 * inhibits)[both], ["unknown", "stimulation", "inhibition", "both"])
    columns["direction"] = coded(directed[both].astype(np.int32), ["unknown", "known"])
    columns |= {name: table.data[name].take(both) for name in _CARRIED if name in table}
    twice = f"; {counted(len(mirrored), 'pair')} of unknown direction stand both ways" if len(mirrored) else ""
    table.note(f"read as OmniPath{twice}")
    score = f"OmniPath's {reading.score_column or 'curation_effort'}" if "score" in table else ""
    ends = np.append(rows.one[kept], rows.other[mirrored]), np.append(rows.other[kept], rows.one[mirrored])
    return rows.network(*ends, columns, directed=True, format="OmniPath", score=score)


def _read_columns(source: TableSource, reading: Reading, datasets: list[str]) -> Table:
    if reading.id_type not in (None, "symbol", "uniprot"):
        raise EdgewiseError(f"{source.origin} is from OmniPath, where --id-type is symbol or uniprot.")
    symbols = reading.id_type == "symbol" or (not reading.id_type and source.find("source_genesymbol") is not None)
    suffix = "_genesymbol" if symbols else ""
    columns = {
        "source": source.column(reading.source_column or f"source{suffix}"),
        "target": source.column(reading.target_column or f"target{suffix}"),
        "score": source.column(reading.score_column) if reading.score_column else source.find("curation_effort"),
        "taxon_a": source.find("ncbi_tax_id_source"),
        "taxon_b": source.find("ncbi_tax_id_target", "ncbi_tax_id_source"),
        **{name: source.find(name) for name in (*_FLAGS, *_CARRIED)},
        **{f"in {name}": source.find(name) for name in datasets},
    }
    return source.read_text(columns, numbers=["score"])


def _flag(table: Table, column: str) -> np.ndarray:
    codes, labels = table.codes(column, blank=True)
    for code, label in enumerate(labels):
        if label.casefold() not in _TRUTH:
            raise table.error(int(np.argmax(codes == code)), column, f"{label!r} is neither 0, 1, True nor False.")
    return np.array([*(_TRUTH[label.casefold()] for label in labels), False])[codes]
