"""Gene-gene and gene-environment interaction: scans of every pair, and joint models."""

from typing import Any

from edgewise.plugin import Command, hookimpl
from edgewise_epistasis import model


@hookimpl
def edgewise_scorers() -> dict[str, Any]:
    return {"epistasis": "edgewise_epistasis.epistasis:Epistasis", "gxe": "edgewise_epistasis.gxe:Gxe", **model.SCORERS}


@hookimpl
def edgewise_commands() -> list[Command]:
    return [
        Command("clump", "edgewise_epistasis.clump:clump", "Reduce a scan's hits to pairs of loci."),
        Command(
            "roll-up", "edgewise_epistasis.roll_up:roll_up", "Turn edges between markers into edges between genes."
        ),
        *model.COMMANDS,
    ]
