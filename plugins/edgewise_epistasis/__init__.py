"""Gene-gene and gene-environment interaction: scans of every pair, and joint models."""

from typing import Any

from edgewise.plugin import Command, Plot, hookimpl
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


@hookimpl
def edgewise_plots() -> list[Plot]:
    at, scans = "edgewise_epistasis.plots", ("epistasis", "gxe")
    return [
        Plot("pair-map", f"{at}.pair_map:pair_map", "Where the interacting markers lie.", ("epistasis",)),
        Plot("qq", f"{at}.qq:qq", "Observed against expected p-values.", scans),
        Plot("two-locus", f"{at}.two_locus:two_locus", "The trait's mean by two genotypes.", ("epistasis",)),
    ]
