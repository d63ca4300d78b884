"""Writing Cytoscape's simple interaction format, which holds only the two ends and the type of each edge."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from edgewise.output.outgoing import Outgoing, interaction
from edgewise.output.text import Column, as_bytes, cannot_hold, joined, spelt


def write_sif(network: Outgoing, path: Path) -> None:
    alone = network.nodes["id"]
    with pa.output_stream(path, compression="detect") as file:
        for table in network.edges():
            source, target = _text(table["source"]), _text(table["target"])
            file.write(as_bytes(joined(source, "\t", _text(interaction(table)), "\t", target, "\n")))
            for end in ("source", "target"):
                alone = alone.filter(pc.invert(pc.is_in(alone, pc.unique(table[end]).cast(alone.type))))
        # Spaces separate the fields of a file that has no tab at all.
        file.write(as_bytes(joined(_text(alone), "\n" if network.count else "\t\n")))


def _text(column: Column) -> Column:
    return spelt(column, _checked, infinity="inf")


def _checked(text: str) -> str:
    if re.search(r"[\t\r\n]", text):
        raise cannot_hold("SIF", text, "a tab or a line break")
    return text
