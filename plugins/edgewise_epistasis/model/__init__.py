"""Joint models of main effects and interactions: what the plugin's hooks register."""

from edgewise.plugin import Command

SCORERS: dict[str, str] = {"epistasis-model": "edgewise_epistasis.model.scorer:EpistasisModel"}
COMMANDS: list[Command] = [
    Command(
        "check-model",
        "edgewise_epistasis.model.checks:check_model",
        "Check a joint model: cross-validation, DIC and posterior predictive checks.",
    ),
    Command(
        "removable",
        "edgewise_epistasis.model.removable:removable",
        "Ask whether another scale or link removes a joint model's interactions.",
    ),
    Command(
        "effects",
        "edgewise_epistasis.model.effects:effects",
        "Average a joint model's predictions for each combination of genotypes.",
    ),
    Command("predict", "edgewise_epistasis.model.predict:predict", "Predict new samples with a joint model."),
]
