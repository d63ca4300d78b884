"""The delta interaction measure, for cohorts, genetic screens and drug combinations."""

from edgewise.plugin import Command, hookimpl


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
