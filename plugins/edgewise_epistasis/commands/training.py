"""For the commands: a fitted run with the samples that it was fitted to."""

from typing import Any

from edgewise import Run, Workspace
from edgewise.plugin import Context, EdgewiseError, unknown
from edgewise_epistasis.model.parameters import ModelParameters
from edgewise_epistasis.model.setup import Setup
from edgewise_epistasis.model.stored import SCORER


def fitted_run(run: Run) -> Run:
    """The run that holds the model: this one, or the one that it was filtered from."""
    if run.unfiltered.record.scorer != SCORER:
        cure = f"Fit one with: edgewise score {SCORER}"
        raise EdgewiseError(f"The run {run.name} was made by {run.record.scorer} and holds no model. {cure}")
    return run.unfiltered


def strongest_pairs(run: Run, count: int) -> list[tuple[str, str]]:
    edges = run.strongest(count).to_pylist()
    return [(run.nodes[edge["source"]], run.nodes[edge["target"]]) for edge in edges]


class Training:
    def __init__(self, workspace: Workspace, run: Any) -> None:
        self.run = workspace.run(run)
        self.fitted = fitted_run(self.run)
        parameters = ModelParameters.stored(self.fitted.record.parameters)
        context = Context(workspace.threads, workspace.progress)
        self.setup = setup = Setup.read(self.fitted.inputs(), parameters, context)
        self.samples, self.trait = setup.samples.take(setup.everyone), setup.study.trait[setup.everyone]

    def chosen(self, pair: Any, top: int) -> tuple[list[tuple[int, ...]], list[str]]:
        """The named variables, or the ends of the strongest edges, by their numbers; and a note if some are left."""
        ids, edges = self.setup.ids, len(self.run)
        if top < 1:
            raise EdgewiseError(f"--top {top}: give 1 or more.")
        if pair is None:
            notes = [] if edges else [f"{self.run.name} has no edges. Name two markers with --pair."]
            if edges > top:
                notes.append(f"These are the strongest {top:,} of {edges:,} edges; see --top.")
            return [tuple(map(ids.index, names)) for names in strongest_pairs(self.run, top)], notes
        names = [name.strip() for name in (pair.split(",") if isinstance(pair, str) else pair)]
        if len(set(names)) != len(names) or len(names) not in (1, 2):
            raise EdgewiseError("--pair takes two different names with a comma between them, as in rs12,rs34.")
        if strangers := [name for name in names if name not in ids]:
            raise unknown(f"marker or exposure in {self.fitted.name} named", strangers[0], ids)
        return [tuple(map(ids.index, names))], []
