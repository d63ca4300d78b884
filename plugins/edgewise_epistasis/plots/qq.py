"""Observed against expected p-values."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import betaincinv, chdtri

from edgewise import Run
from edgewise.plugin import Context, EdgewiseError, Prepared, counted
from edgewise.plugin.drawing import BLUE, GREY, INK, SKY, legend_above, points
from edgewise_epistasis.scan.scorer import Epistasis

_SAMPLED_PAIRS, _STRETCHES, _FEWEST_STRETCHES = 200_000, 40, 8
_DRAWN = 1500


def qq(run: Run, axes: Axes) -> str:
    scan = run.unfiltered
    kept = _falling(np.asarray(scan.edges(["score"])["score"]))
    axes.set(xlabel="expected -log10 p", ylabel="observed -log10 p")
    if not scan.complete and int(scan.record.version) < int(Epistasis.version):
        return _kept_alone(scan, kept, axes)
    tested, share_tested, whole = (kept, 1.0, True) if scan.complete else _sample(scan)
    if not len(tested):
        raise EdgewiseError(f"The run {run.name} has no p-values to plot.")
    total = len(tested) if whole else round(scan.record.pairs * share_tested)
    ranks = _ranks(total)
    low, high = (-np.log10(betaincinv(ranks, total + 1 - ranks, share)) for share in (0.975, 0.025))
    expected = _expected(ranks, total)
    axes.fill_between(expected, low, high, color=GREY, alpha=0.4, linewidth=0, label="95% band if independent")
    axes.plot((0, expected[0]), (0, expected[0]), ":", color=INK, linewidth=1)
    if whole:
        which = f"all {counted(total, 'test')}"
        points(axes, expected, tested[ranks - 1], color=BLUE, label=which)
    else:
        # Pairs kept by a threshold are the very best, so that their ranks are known. Each node's top K are not.
        best = kept[:0] if "top" in scan.record.selection else kept
        at = _ranks(len(tested))
        at = at[at / len(tested) > len(best) / total]
        points(axes, _expected(at, len(tested)), tested[at - 1], color=SKY, label=f"a sample of {len(tested):,}")
        if len(best):
            at = _ranks(len(best))
            points(axes, _expected(at, total), best[at - 1], color=BLUE, label=f"the {len(best):,} kept")
        which = f"about {total:,} tests, of which {len(tested):,} from across the genome were scored again"
    inflation = chdtri(1, 10 ** -np.median(tested)) / chdtri(1, 0.5)
    axes.text(0.04, 0.96, f"inflation λ = {inflation:.2f}", transform=axes.transAxes, va="top")
    legend_above(axes, 3, markerscale=1.5)
    return (
        f"The p-values of {which}. Without interactions they follow the dotted line, and λ is near 1. Linked markers "
        "give tests that are not independent, which stray further than the band."
    )


def _kept_alone(scan: Run, kept: np.ndarray, axes: Axes) -> str:
    """For an older version's run, whose other pairs cannot be scored again as they were."""
    if not len(kept) or "top" in scan.record.selection:
        raise EdgewiseError(f"{scan.name} kept no p-values of known rank. Repeat it with `edgewise rerun {scan.name}`.")
    expected = _expected(ranks := _ranks(len(kept)), scan.record.pairs)
    axes.plot((0, expected[0]), (0, expected[0]), ":", color=INK, linewidth=1)
    points(axes, expected, kept[ranks - 1], color=BLUE)
    return f"The {len(kept):,} smallest p-values of {scan.record.pairs:,} tests. An older version made the run."


def _falling(scores: np.ndarray) -> np.ndarray:
    return np.sort(scores[~np.isnan(scores)])[::-1]


def _ranks(count: int) -> np.ndarray:
    """From 1: every one of the first, and then ever fewer."""
    return np.unique(np.geomspace(1, count, _DRAWN).round().astype(np.int64))


def _expected(ranks: np.ndarray, count: int) -> np.ndarray:
    return -np.log10((ranks - 0.5) / count)


def _sample(scan: Run) -> tuple[np.ndarray, float, bool]:
    """The scores of evenly spread blocks, the share of their pairs that have one, and whether they are all blocks."""
    scorer, context = scan.scorer(), Context()
    parameters = scorer.parameters.checked(**scan.record.parameters | {"permutations": 0, "strata": None})
    prepared = Prepared.of(scorer, scan.inputs(), parameters, context)
    pairs = prepared.plan.pairs
    width = len(pairs) / len(pairs.sources)
    blocks = list(pairs.blocks(max(int(_SAMPLED_PAIRS / _STRETCHES / width), 1)))
    count = min(max(round(len(blocks) * _SAMPLED_PAIRS / len(pairs)), _FEWEST_STRETCHES), len(blocks))
    chosen = [blocks[int((at + 0.5) * len(blocks) / count)] for at in range(count)]
    scores = np.concatenate(context.map(lambda block: np.asarray(prepared.edges(block)["score"]), chosen))
    tested = _falling(scores)
    return tested, len(tested) / max(len(scores), 1), count == len(blocks)
