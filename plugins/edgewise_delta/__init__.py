"""The delta interaction measure, for cohorts, genetic screens and drug combinations."""

from edgewise.plugin import Command, Plot, hookimpl


@hookimpl
def edgewise_scorers() -> dict[str, str]:
    return {
        "delta": "edgewise_delta.risk.scorer:Delta",
        "delta-fitness": "edgewise_delta.fitness.scorer:DeltaFitness",
        "delta-dose": "edgewise_delta.dose.scorer:DeltaDose",
    }


@hookimpl
def edgewise_commands() -> list[Command]:
    return [
        Command("disagreement", "edgewise_delta.commands:disagreement", "Count where two measures of a screen differ."),
        Command("hubs", "edgewise_delta.commands:hubs", "List the genes that only one measure makes hubs."),
    ]


@hookimpl
def edgewise_plots() -> list[Plot]:
    at, screens = "edgewise_delta.plots", ("delta-fitness",)
    return [
        Plot("disagreement", f"{at}:disagreement", "Additive against multiplicative scores.", screens, "if quick"),
        Plot("hubs", f"{at}:hubs", "Each gene's degree under the two measures.", screens, "if quick"),
        Plot("dose-surface", f"{at}:dose_surface", "Delta at each pair of doses.", ("delta-dose",)),
        Plot("intervals", f"{at}:intervals", "The strongest interactions with their intervals.", ("delta",)),
    ]
