"""The `delta-fitness` scorer."""

import numpy as np

from edgewise.plugin import Block, Context, Edges, Inputs, Note, Plan, Scorer, Scores, TableInput, counted
from edgewise_delta.common import CITATION, RELATIONSHIP, Columns, first_that_applies, swap_sides
from edgewise_delta.fitness.grouping import MEANINGS, Grouping, Rows, error_terms
from edgewise_delta.fitness.screen import FitnessParameters, read_fitness, read_singles, screen_of
from edgewise_delta.fitness.testing import Test, choose_test

_BLOCK_ROWS = 1 << 17  # larger blocks raise the peak memory, and smaller ones leave the writer waiting
_NOTES = {
    "double": Note("no score, since the double mutant's fitness is missing"),
    "single": Note("no score, since a single mutant's fitness is missing"),
    "vanishing": Note("no test, since the singles alone would reach the screen's floor, or leave too few reads"),
    "untested": Note("no test, since it has no replicates and too few other pairs have any"),
    "trigenic": Note("trigenic, so the source is a double mutant and the score is not the three-way tau"),
    "dead": Note("a fitness is 0 or less, so there is no log score"),
    "sick": Note("the singles sum to less than 1, so even a dead double mutant has a positive additive score"),
}
_MOST_VANISHING = 0.25
_FROM_FILE = {
    "file_pvalue": "the file's own p-value, which concerns the multiplicative score; of several rows, the least",
    "file_adjusted": "the file's adjusted score: epsilon, or tau for a trigenic row",
}
_FITNESS = {"a": "the source alone", "b": "the target alone", "ab": "the double mutant"}
_REPEATS = {
    "mean": "a pair's score is the mean over its rows",
    "strongest": "a pair's score is that of its strongest row",
    "apart": "each row is an edge",
}


class DeltaFitness(Scorer[FitnessParameters]):
    """Genetic interactions from the fitness of double mutants: additive, multiplicative, log and minimum scores.

    The additive score f_ab + 1 - f_a - f_b is the delta measure. Positive is fitter than expected, and synthetic
    sickness is negative. Pairs with errors or replicates get a t-test, whose variances are pooled across pairs. As
    profiles for pcc or csi, a run gives its multiplicative scores, query by array.
    """

    name = "delta-fitness"
    version = "2"
    citation = CITATION
    parameters = FitnessParameters
    inputs = (
        TableInput(
            "fitness",
            "A Costanzo or Kuzmin file, a table (a, b, fitness_a, fitness_b, fitness_ab), or paired-guide counts.",
            layout=read_fitness,
        ),
        TableInput(
            "singles",
            "Single mutants' fitness and errors where the screen lacks them: the Costanzo strain table, or id, "
            "fitness, se.",
            required=False,
            layout=read_singles,
        ),
    )

    @np.errstate(all="ignore")
    def prepare(self, inputs: Inputs, parameters: FitnessParameters, context: Context) -> Plan:
        table = inputs.table("fitness")
        grouping = Grouping(screen_of(table, inputs.get("singles"), parameters, context), parameters, context)
        context.note(
            f"Used {counted(len(grouping.rows), 'row')} (layout: {table.facts['layout']}) at {parameters.level} level: "
            f"{_REPEATS[parameters.repeats]}{' in each cell line' if grouping.screen.pooled else ''}, with the two "
            f"orientations {'apart' if grouping.turned is None else 'merged'}."
        )
        test, variances_from = choose_test(grouping, parameters, context)
        edges = _edges(grouping, parameters, variances_from)
        return Plan((grouping, parameters, test, tuple(edges.columns)), grouping.pairs, edges, block_rows=_BLOCK_ROWS)

    @np.errstate(all="ignore")
    def score(self, state: tuple[Grouping, FitnessParameters, Test | None, tuple[str, ...]], block: Block) -> Scores:
        grouping, parameters, test, names = state
        screen, measure, strongest = grouping.screen, parameters.measure, parameters.repeats == "strongest"
        every = grouping.rows_of(np.arange(block.rows.start, block.rows.stop))
        rows = every.usable(measure if strongest else None)
        columns, first, log_p = _means(rows, grouping.turned, names), rows.at[rows.firsts], None
        a, b, ab = (columns[f"fitness_{side}"] for side in _FITNESS)
        notes = {"double": np.isnan(ab), "single": np.isnan(columns["additive"])}
        columns["measurements"] = (rows.sizes * ~notes["single"]).astype(np.int32)
        if "se" in names:
            columns["se"] = columns[f"{measure}_se"]
        if "kind" in names:
            notes["trigenic"] = screen.doubly_mutant[screen.a[first]] | screen.doubly_mutant[screen.b[first]]
            columns["kind"] = notes["trigenic"].astype(np.int8)
        if screen.relative:
            notes |= {"dead": np.isnan(columns["log"]), "sick": a + b < 1}
        else:
            columns |= {"lfc_a": a - 1, "lfc_b": b - 1, "lfc_ab": ab - 1}
        if "row" in names:
            columns |= {"row": first + 1, "strain_a": screen.a[first], "strain_b": screen.b[first]}
        if screen.condition is not None:
            columns["cell_line"] = columns["temperature"] = screen.condition[first]
        if test is not None:
            from edgewise_delta.tails import log_tails

            columns["pooled_se"], columns["df"] = test(rows)
            log_p = log_tails((columns[measure] / columns["pooled_se"]) ** 2, 1, columns["df"])
            if strongest:  # Bonferroni's price for the choice
                log_p = np.minimum(log_p + np.log(every.sizes), 0)
            notes["untested"] = np.isnan(log_p) & ~np.isnan(columns[measure])
            if screen.pooled:
                notes["vanishing"] = (rows.mean(rows.values["vanishing"]) > _MOST_VANISHING) & (columns[measure] > 0)
                log_p[notes["vanishing"]] = np.nan
        shown = {name: columns[name] for name in names}
        return Scores(columns[measure], log_p, columns=shown, note=first_that_applies(_NOTES, notes))


def _means(rows: Rows, turned: np.ndarray | None, names: tuple[str, ...]) -> Columns:
    """Each edge's fitnesses, scores and errors, with its source as a."""
    values = dict(rows.values)
    for name in ("fitness", "se"):
        if turned is not None and {f"{name}_a", f"{name}_b"} <= values.keys():
            swap_sides(values, name, turned[rows.at])
    averaged = [name for name in values if name.startswith("fitness") or name in (*MEANINGS, "file_adjusted")]
    columns = {name: rows.mean(values[name]) for name in averaged}
    if "file_pvalue" in values:
        columns["file_pvalue"] = np.fmin.reduceat(values["file_pvalue"], rows.firsts)
    for name in (name for name in MEANINGS if f"{name}_se" in names):
        if rows.screen.pooled:
            columns[f"{name}_se"] = np.sqrt(rows.variance_parts(name).sum(axis=0))
        else:  # The doubles are measured apart, but rows may share a single, so its error is not averaged away.
            of_a, of_b, of_ab = error_terms(values, name)
            variance = rows.mean(of_a) ** 2 + rows.mean(of_b) ** 2 + rows.mean(of_ab**2) / rows.sizes
            columns[f"{name}_se"] = np.where(np.isnan(columns[name]), np.nan, np.sqrt(variance))
    return columns


def _edges(grouping: Grouping, parameters: FitnessParameters, variances_from: str) -> Edges:
    screen, apart = grouping.screen, parameters.repeats == "apart"
    meanings = MEANINGS if screen.relative else {"additive": "lfc_ab - lfc_a - lfc_b, the delta measure in log2 units"}
    prefix, kind = ("fitness", "fitness") if screen.relative else ("lfc", "log2 fold change, less the controls',")
    has_errors, condition = {"se_a", "se_b", "se_ab"} <= set(screen.values), ("temperature", "cell_line")[screen.pooled]
    columns = {condition: "where it was measured"} if screen.pooled or (apart and screen.condition is not None) else {}
    if apart:
        columns |= {"strain_a": "the query or first guide", "strain_b": "the array strain or second guide"}
        columns["row"] = "the measurement's number, in the file's order"
    if screen.doubly_mutant.any():
        columns["kind"] = "digenic, or trigenic if the query is a double mutant"
    if has_errors:
        columns["se"] = "the standard error of the score"
    if variances_from and not screen.pooled:
        columns["pooled_se"] = "the standard error of the test, which borrows from the other pairs"
    if variances_from:
        columns["df"] = "the degrees of freedom of the test"
    columns |= meanings | {f"{name}_se": f"the standard error of the {name} score" for name in meanings if has_errors}
    columns |= {f"{prefix}_{side}": f"the {kind} of {mutant}" for side, mutant in _FITNESS.items()}
    columns |= {name: meaning for name, meaning in _FROM_FILE.items() if name in screen.values}
    columns["measurements"] = "the number of rows behind the score"
    labels = {condition: screen.conditions, "strain_a": screen.strains, "strain_b": screen.strains}
    labels["kind"] = ["digenic", "trigenic"]
    score = meanings[parameters.measure]
    method = f"Each pair was scored by {score}, where a and b are the single mutants and ab the double."
    if screen.pooled:
        method += " Singles were guides paired with a control, and fold changes were relative to pairs of controls."
    if variances_from:
        method += (
            " It was tested by a two-sided t-test that includes the error of the shared singles, with the variance "
            f"from its {variances_from} moderated across pairs by empirical Bayes."
        )
    return Edges(
        RELATIONSHIP,
        directed=grouping.turned is None,
        score=score,
        columns=columns,
        labels={name: tuple(words) for name, words in labels.items() if name in columns},
        keys=tuple(name for name in ("cell_line", "row") if name in columns),
        magnitude=True,
        notes=tuple(_NOTES.values()),
        profile="multiplicative" if screen.relative else "score",
        correction="bh" if variances_from else None,
        question=f"Which double mutants are fitter or sicker than the {parameters.measure} model predicts?",
        signs=("synthetic sickness or lethality", "fitter than expected"),
        method=method,
    )
