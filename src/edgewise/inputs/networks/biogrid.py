"""BioGRID TAB 3. A row is one observation, and the observations of a pair become one edge."""

import numpy as np
import pyarrow as pa

from edgewise.contract.reading import Reading
from edgewise.data.pair_keys import pair_keys
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError, counted
from edgewise.inputs.networks.databases import Interactions, coded, listed, refuse_options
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
    rows = Interactions(table := _read_columns(source, reading))
    rows.keep_organism(reading.organism)
    if kinds := listed(reading.evidence_type):
        rows.keep(rows.having("type", kinds, "evidence type"), "of another evidence type")
    if systems := listed(reading.channel):
        rows.keep(rows.having("system", systems, "experimental system"), "from another experimental system")
    named = np.array(rows.ids, object) != "-"
    rows.keep(named[rows.one] & named[rows.other], "without the chosen kind of id")

    types, labels = table.codes("type")
    observations = {
        "pair": pair_keys(rows.one, rows.other, len(rows.ids), directed=False),
        **{name: table.codes(name)[0] for name in ("publication", "system")},
        **{name: np.array([label.casefold() == name for label in labels])[types] for name in ("genetic", "physical")},
    }
    pairs = pa.table(observations).filter(rows.wanted).group_by("pair", use_threads=False).aggregate(_SUMMARIES)
    columns = {
        "score": pairs["publication_count_distinct"].cast(pa.float64()),
        "systems": pairs["system_count_distinct"].cast(pa.float64()),
        "evidence_type": coded(np.asarray(pairs["genetic_any"]) + 2 * np.asarray(pairs["physical_any"]), _TYPES),
    }
    scored = f"of {counted(len(pairs), 'pair')}, each scored by its number of publications"
    table.note_count("read as BioGRID;", rows.wanted.sum(), "observation", scored)
    one, other = np.divmod(pairs["pair"], len(rows.ids))
    score = "the number of publications in BioGRID"
    return rows.network(one, other, columns, directed=False, format="BioGRID", score=score)


def _read_columns(source: TableSource, reading: Reading) -> Table:
    if isinstance(source, DelimitedSource) and source.delimiter == "\t":
        # As downloaded, nothing is quoted, and a note may well start with a lone quotation mark.
        with opened(source.path, "BioGRID") as file:
            source.quoted = file.read(8) != b"#BioGRID"
    if (ids := _IDS.get(reading.id_type or "symbol")) is None:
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
