"""Coexpression, association and causal networks by the findr method (docs/methods/findr.md)."""

from edgewise.plugin import Command, Plot, hookimpl


@hookimpl
def edgewise_scorers() -> dict[str, str]:
    return {
        "coexpression": "edgewise_findr.coexpression:Coexpression",
        "association": "edgewise_findr.association:Association",
        "eqtl": "edgewise_findr.eqtl.scorer:Eqtl",
        "causal": "edgewise_findr.causal.scorer:Causal",
    }


@hookimpl
def edgewise_commands() -> list[Command]:
    return [
        Command("dag", "edgewise_findr.dag:dag", "Remove the cycles from a directed run.", "Make networks"),
        Command("loci", "edgewise_findr.causal.locus_links:loci", "Link each locus to its targets.", "Make networks"),
    ]


@hookimpl
def edgewise_plots() -> list[Plot]:
    scorers = ("coexpression", "association", "causal")
    return [
        Plot(
            "loci", "edgewise_findr.plots:loci", "The loci with the most targets, and their likely genes.", ("causal",)
        ),
        Plot("mixture", "edgewise_findr.plots:mixture", "One source's null and fitted mixture.", scorers),
    ]


@hookimpl
def edgewise_demos() -> str:
    return "edgewise_findr.demo:DEMOS"
