"""The update of the odds, and its fit to a reference."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np

from edgewise import Run
from edgewise.plugin import Block, Context, EdgewiseError, counted
from edgewise.plugin.networks import GoldStandard, Ranking
from edgewise_priors.calibration import PLAIN, Calibrated, Judged, tempering
from edgewise_priors.candidates import ends_in
from edgewise_priors.evidence import Evidence, expit, logit
from edgewise_priors.knowledge import Knowledge
from edgewise_priors.options import PriorParameters
from edgewise_priors.stated import Stated

Halves = tuple[np.ndarray, np.ndarray]

FEWEST_POSITIVES = 10
_CLEAR_GAIN = 0.005

# Unlisted false pairs are pooled in narrow bins of the root of ln BF, with an edge at BF = 10.
_BINS_PER_ROOT = 256 / np.sqrt(np.log(10))
_BINS = 1 << 14


@dataclass(frozen=True)
class Update:
    mapping: Calibrated | Stated
    weights: np.ndarray = field(default_factory=lambda: PLAIN)
    shift: float = 0.0
    """In log odds, from the reference's share of true pairs to that of the candidates."""

    def priors(self, values: np.ndarray) -> np.ndarray:
        priors = self.mapping.priors(values)
        return expit(logit(priors) + self.shift) if self.shift else priors

    def offsets(self, priors: np.ndarray) -> np.ndarray:
        """The posterior log odds at ln BF = 0."""
        return self.weights[0] + self.weights[1] * (logit(priors) - self.shift) + self.shift

    @property
    def data_weight(self) -> float:
        return float(self.weights[2])


@dataclass(frozen=True)
class Fit:
    """An update fitted to a whole reference, and for each half of it one that was fitted to the other half."""

    standard: GoldStandard
    knowledge: Knowledge
    parts: Halves
    judged: Judged
    whole: Update
    held_out: tuple[Update, Update]

    @cached_property
    def _by_half(self) -> np.ndarray:
        priors = [update.priors(self.knowledge.values) for update in self.held_out]
        return np.array([priors, [update.offsets(own) for update, own in zip(self.held_out, priors, strict=True)]])

    def held_out_columns(self, half: np.ndarray, row: np.ndarray, log_bf: np.ndarray) -> dict[str, np.ndarray]:
        """For pairs within a half, what the fit to the other half says."""
        prior, offset = self._by_half[:, half, row]
        log_odds = offset + np.array([update.data_weight for update in self.held_out])[half] * log_bf
        return {"score": expit(log_odds), "prior": prior, "log_bayes_factor": log_bf, "log_odds": log_odds}


def half_of(parts: Halves, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """0 or 1 for a pair within that half of the reference, and otherwise 2."""
    return np.array([2, 0, 1, 2], np.int8)[(parts[0] + 1)[source] | (parts[1] + 1)[target]]


def fit_update(
    reference: Run,
    evidence: Evidence,
    knowledge: Knowledge,
    extended: Knowledge | None,
    stated: Stated | None,
    parameters: PriorParameters,
    context: Context,
) -> Fit:
    """`extended` adds the cosines of the profiles. They are used if they gain on held-out pairs, or if asked for."""
    nodes, reading = evidence.pairs.nodes, parameters.model_dump(include={"groups", "directed"})
    standard = GoldStandard(reference, nodes, evidence.name, evidence.edges.directed, context.note, **reading)
    parts = standard.split(2, parameters.seed)
    judged = _judged(standard, parts, evidence, extended or knowledge, context)
    plain = replace(judged, row=knowledge.rows_of(extended.index)[judged.row]) if extended else judged
    positives = int(judged.count @ judged.label)
    negatives = int(judged.count.sum()) - positives
    if min(positives, negatives) < FEWEST_POSITIVES:
        raise EdgewiseError(
            f"{standard.name} judges {counted(positives, 'true pair')} and {negatives:,} false among the candidates, "
            f"and a fit needs at least {FEWEST_POSITIVES} of each. Give a larger reference, or state the prior "
            "without one: --listed and --unlisted, or --categories."
        )
    if stated is None and not plain.row.any():
        raise EdgewiseError(
            f"{standard.name} judges none of the network's edges among the candidates, so it cannot calibrate them. "
            "Give a reference that covers them, or state the prior with --listed and --unlisted."
        )

    if extended and (parameters.neighbours or _gains(standard, judged, extended, context)):
        knowledge = extended
    else:
        judged = plain

    def fit(pairs: Judged) -> Update:
        mapping = stated or Calibrated.fit(pairs, knowledge.values)
        return Update(mapping, tempering(pairs, mapping.priors(knowledge.values)) if parameters.temper else PLAIN)

    whole, first, second = context.map(fit, [judged, judged.within(1), judged.within(0)])
    if whole.data_weight != 1:
        context.note(
            f"Tempered on the reference: ln BF counts {whole.data_weight:.2g} times, and the prior's log odds "
            f"{whole.weights[1]:.2g} times."
        )
    if parameters.prevalence is not None:
        whole = replace(whole, shift=float(logit(parameters.prevalence) - np.log(positives / negatives)))
    elif stated is None and positives + negatives < len(evidence.pairs) / 2:
        context.note("Pairs outside the reference are taken to be like those within it; --prevalence corrects that.")
    return Fit(standard, knowledge, parts, judged, whole, (first, second))


def _gains(standard: GoldStandard, judged: Judged, extended: Knowledge, context: Context) -> bool:
    """Whether the cosines clearly raise the prior's AUPR on the half of the reference that it was not fitted to.

    The halves are always those of seed 0, so that the edges do not depend on --seed.
    """
    half, pooled = np.append(2, half_of(standard.split(2, 0), *extended.index.ends))[judged.row], judged.row == 0
    unknown = np.bincount(judged.label[pooled], judged.count[pooled], 2) / 4  # A quarter lie within each half.

    def within(part: int) -> Judged:
        at = half == part
        row, label = np.append(judged.row[at], [0, 0]), np.append(judged.label[at], [False, True])
        return Judged(row, 0.0 * row, label, np.append(judged.count[at], unknown), 0 * row)

    def aupr(job: tuple[int, int]) -> float:
        values, fitted, tested = extended.values[:, : job[0]], halves[job[1]], halves[1 - job[1]]
        fitted = replace(fitted, row=np.where(np.isnan(values).all(axis=1)[fitted.row], 0, fitted.row))
        return Ranking.of(Calibrated.fit(fitted, values).priors(values[tested.row]), tested.label, tested.count).aupr

    halves, size = [within(0), within(1)], len(extended.names)
    if not all(part.count @ part.label for part in halves):
        return False
    without, with_them = np.reshape(context.map(aupr, product((size, 2 * size), (0, 1))), (2, 2)).mean(axis=1)
    if gains := bool(with_them > without + _CLEAR_GAIN):
        context.note(
            "The prior also uses how alike two nodes' partners are in the database, which raises its held-out AUPR "
            f"from {without:.3f} to {with_them:.3f} (--no-neighbours turns that off)."
        )
    return gains


def judged_blocks(standard: GoldStandard, evidence: Evidence) -> list[Block]:
    return [block for block in evidence.blocks if standard.may_judge(evidence.pairs.sources[block.rows]).any()]


def _judged(
    standard: GoldStandard, parts: Halves, evidence: Evidence, knowledge: Knowledge, context: Context
) -> Judged:
    def gather(block: Block) -> tuple[list[np.ndarray], np.ndarray]:
        weighed, ends = evidence.weigh(block), ends_in(evidence.pairs, block)
        at = np.flatnonzero(weighed.live & standard.judges(*ends))
        row, log_bf = knowledge.index.in_block(evidence.pairs, block).take(at), weighed.log_bf.take(at)
        label, half = standard.positives.in_block(evidence.pairs, block).take(at) > 0, half_of(parts, *ends).take(at)
        single = np.flatnonzero(label | (row > 0))
        bins = np.ceil(np.copysign(np.sqrt(np.abs(log_bf)), log_bf) * _BINS_PER_ROOT).clip(-_BINS // 2, _BINS // 2 - 1)
        bins = bins.astype(np.intp) + _BINS // 2 + _BINS * half.astype(np.intp)
        bins[single] = 3 * _BINS
        pooled = np.array([np.bincount(bins, weights, 3 * _BINS + 1)[:-1] for weights in (None, log_bf)])
        occupied = np.flatnonzero(pooled[0])
        return [column[single] for column in (row, log_bf, label, half)], np.vstack([occupied, pooled[:, occupied]])

    gathered = context.map(gather, judged_blocks(standard, evidence) or evidence.blocks[:1], "Calibrating")
    row, log_bf, label, half = map(np.concatenate, zip(*(singles for singles, _ in gathered), strict=True))
    bins, *pooled = np.concatenate([pooled for _, pooled in gathered], axis=1)
    counts, sums = (np.bincount(bins.astype(np.intp), weights, 3 * _BINS) for weights in pooled)
    at = np.flatnonzero(counts)
    singles, false = (row, log_bf, label, np.ones(len(row)), half), np.zeros(len(at), bool)
    return Judged(*map(np.append, singles, (false, sums[at] / counts[at], false, counts[at], at // _BINS)))
