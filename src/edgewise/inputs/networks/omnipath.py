"""OmniPath's interaction tables, whose columns depend on the query that fetched them."""

import numpy as np
import pyarrow as pa

from edgewise.contract.reading import Reading
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, counted
from edgewise.inputs.networks.databases import Choice, coded, listed, refuse_options
from edgewise.inputs.text.source import Kind, TableSource

_FLAGS = ("is_directed", "is_stimulation", "is_inhibition")
_CARRIED = ("type", "dorothea_level", "sources")
_TRUTH = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


def read_omnipath(source: TableSource, reading: Reading) -> Table | None:
    if any(source.find(name) is None for name in _FLAGS) or source.find("source", "source_genesymbol") is None:
        return None
    channels = listed(reading.channel) if reading.channel else []
    datasets = [name for name in channels if source.find(name) is not None]
    table = _read_columns(source, reading, datasets)
    choice = Choice(table)
    if "taxon_a" in table:
        choice.organism_by_columns(reading.organism)
    elif reading.organism != "all":
        refuse_options(source, reading, "OmniPath", "organism")
    if reading.evidence_type:
        source.column("type")
        choice.keep(choice.having("type", listed(reading.evidence_type), "interaction type"), "of another type")
    if channels:
        wanted = [_flag(table, f"in {name}") for name in datasets]
        if resources := [name for name in channels if name not in datasets]:
            source.column("sources")
            wanted.append(choice.having("sources", resources, "resource", separator=";"))
        choice.keep(np.any(wanted, axis=0), "from other resources")

    one, other, ids = table.shared_codes("source", "target")
    directed = _flag(table, "is_directed")
    rows, mirrored = np.flatnonzero(choice.rows), np.flatnonzero(choice.rows & ~directed & (one != other))
    both = np.concatenate([rows, mirrored])
    data = {
        "source": coded(np.concatenate([one[rows], other[mirrored]]), ids),
        "target": coded(np.concatenate([other[rows], one[mirrored]]), ids),
    }
    if "score" in table:
        data["score"] = table.numbers("score")[both]
    effect = _flag(table, "is_stimulation") + 2 * _flag(table, "is_inhibition")
    data["effect"] = coded(effect[both], ["unknown", "stimulation", "inhibition", "both"])
    data["direction"] = coded(directed[both].astype(np.int32), ["unknown", "known"])
    data |= {name: table.data[name].take(both) for name in _CARRIED if name in table}
    twice = f"; {counted(len(mirrored), 'pair')} of unknown direction stand both ways" if len(mirrored) else ""
    table.note(f"read as OmniPath{twice}")
    score = f"OmniPath's {reading.score_column or 'curation_effort'}"
    facts = {"directed": True, "format": "OmniPath"} | ({"score": score} if "score" in table else {})
    return Table(table.origin, data=pa.table(data), facts=facts, notes=table.notes)


def _read_columns(source: TableSource, reading: Reading, datasets: list[str]) -> Table:
    if reading.id_type not in (None, "symbol", "uniprot"):
        raise EdgewiseError(f"{source.origin} is from OmniPath, where --id-type is symbol or uniprot.")
    symbols = reading.id_type == "symbol" or (not reading.id_type and source.find("source_genesymbol") is not None)
    suffix = "_genesymbol" if symbols else ""
    text = {
        "source": source.column(reading.source_column or f"source{suffix}"),
        "target": source.column(reading.target_column or f"target{suffix}"),
        "taxon_a": source.find("ncbi_tax_id_source"),
        "taxon_b": source.find("ncbi_tax_id_target", "ncbi_tax_id_source"),
        **{name: source.find(name) for name in (*_FLAGS, *_CARRIED)},
        **{f"in {name}": source.find(name) for name in datasets},
    }
    columns: dict[str, tuple[int, Kind]] = {name: (at, "text") for name, at in text.items() if at is not None}
    score = source.column(reading.score_column) if reading.score_column else source.find("curation_effort")
    return source.read(columns if score is None else columns | {"score": (score, "number")})


def _flag(table: Table, column: str) -> np.ndarray:
    codes, labels = table.codes(column, blank=True)
    for code, label in enumerate(labels):
        if label.casefold() not in _TRUTH:
            raise table.error(int(np.argmax(codes == code)), column, f"{label!r} is neither 0, 1, True nor False.")
    return np.array([*(_TRUTH[label.casefold()] for label in labels), False])[codes]
