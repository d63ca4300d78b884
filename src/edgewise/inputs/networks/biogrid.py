"""BioGRID TAB 3. A row is one observation, and the observations of a pair become one edge."""

import numpy as np
import pyarrow as pa

from edgewise.contract.reading import Reading
from edgewise.data.pair_keys import pair_keys
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, counted
from edgewise.inputs.networks.databases import Choice, coded, listed, refuse_options
from edgewise.inputs.text.delimited import DelimitedSource
from edgewise.inputs.text.files import opened
from edgewise.inputs.text.source import TableSource

_IDS = {"symbol": "Official Symbol", "systematic": "Systematic Name", "entrez": "Entrez Gene"}
_TYPES = ("other", "genetic", "physical", "genetic;physical")
_SUMMARIES = [("publication", "count_distinct"), ("system", "count_distinct"), ("genetic", "any"), ("physical", "any")]


def read_biogrid(source: TableSource, reading: Reading) -> Table | None:
    if source.find("BioGRID Interaction ID") is None:
        return None
    refuse_options(source, reading, "BioGRID", "score_column")
    # As downloaded, nothing is quoted, and a note may well start with a lone quotation mark.
    source.quoted = not _as_downloaded(source)
    table = _read_columns(source, reading)
    choice = Choice(table)
    choice.organism_by_columns(reading.organism)
    if reading.evidence_type:
        choice.keep(choice.having("type", listed(reading.evidence_type), "evidence type"), "of another evidence type")
    if reading.channel:
        wanted = choice.having("system", listed(reading.channel), "experimental system")
        choice.keep(wanted, "from another experimental system")
    one, other, ids = table.shared_codes("source", "target")
    named = np.array(ids, object) != "-"
    choice.keep(named[one] & named[other], "without the chosen kind of id")

    types, labels = table.codes("type")
    observations = {
        "pair": pair_keys(one, other, len(ids), directed=False),
        **{name: table.codes(name)[0] for name in ("publication", "system")},
        **{name: np.array([label.casefold() == name for label in labels])[types] for name in ("genetic", "physical")},
    }
    pairs = pa.table(observations).filter(choice.rows).group_by("pair", use_threads=False).aggregate(_SUMMARIES)
    first, second = np.divmod(pairs["pair"], len(ids))
    data = {
        "source": coded(first, ids),
        "target": coded(second, ids),
        "score": pairs["publication_count_distinct"].cast(pa.float64()),
        "systems": pairs["system_count_distinct"].cast(pa.float64()),
        "evidence_type": coded(np.asarray(pairs["genetic_any"]) + 2 * np.asarray(pairs["physical_any"]), _TYPES),
    }
    scored = f"of {counted(len(pairs), 'pair')}, each scored by its number of publications"
    table.note_count("read as BioGRID;", choice.rows.sum(), "observation", scored)
    facts = {"directed": False, "format": "BioGRID", "score": "the number of publications in BioGRID"}
    return Table(table.origin, data=pa.table(data), facts=facts, notes=table.notes)


def _as_downloaded(source: TableSource) -> bool:
    if not isinstance(source, DelimitedSource) or source.delimiter != "\t":
        return False
    with opened(source.path, "BioGRID") as file:
        return file.read(8) == b"#BioGRID"


def _read_columns(source: TableSource, reading: Reading) -> Table:
    ids = _IDS.get(reading.id_type or "symbol")
    if ids is None:
        raise EdgewiseError(f"{source.origin} is from BioGRID, where --id-type is one of: {', '.join(_IDS)}.")
    columns = {
        "source": source.column(reading.source_column or f"{ids} Interactor A"),
        "target": source.column(reading.target_column or f"{ids} Interactor B"),
        "system": source.column("Experimental System"),
        "type": source.column("Experimental System Type"),
        "publication": source.column("Publication Source", "Pubmed ID"),
        "taxon_a": source.column("Organism ID Interactor A", "Organism Interactor A"),
        "taxon_b": source.column("Organism ID Interactor B", "Organism Interactor B"),
        "name_a": source.find("Organism Name Interactor A"),
        "name_b": source.find("Organism Name Interactor B"),
    }
    return source.read_text(columns)
