"""The trait's mean for each pair of genotypes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from edgewise import Run
from edgewise.plugin import EdgewiseError
from edgewise.plugin.drawing import BLUE, GREEN, ORANGE, chosen_pair, legend_above, plain
from edgewise_epistasis.model.basis import Samples
from edgewise_epistasis.scan.stored import studies_of
from edgewise_epistasis.study.assembly import Study

FEWEST_SHOWN = 5
"""The mean of fewer samples would come too close to showing a sample's own value."""


def two_locus(run: Run, axes: Axes, *, node: Sequence[str] = ()) -> str:
    pair = chosen_pair(run, node)
    study = _study_of(run, pair)
    markers = [study.markers.ids.index(name) for name in pair]
    weights = np.einsum("si,sj->ijs", *np.nan_to_num(Samples.of(study).probabilities(np.array(markers))).clip(0, 1))
    sizes = weights.sum(axis=2)
    shown = sizes >= FEWEST_SHOWN
    if not shown.any():
        raise EdgewiseError(f"No pair of genotypes of {pair[0]} and {pair[1]} has {FEWEST_SHOWN} samples to average.")
    counts = np.where(shown, sizes, np.nan)
    means = weights @ study.trait / counts
    errors = np.sqrt((weights * (study.trait - means[..., None]) ** 2).sum(axis=2) / (counts - 1) / counts)

    across, lines = np.flatnonzero(shown.any(axis=1)), np.flatnonzero(shown.any(axis=0))
    names = [_genotype_names(study, marker) for marker in markers]
    for place, line in enumerate(lines):
        x = np.arange(len(across)) + 0.06 * (place - (len(lines) - 1) / 2)
        numbers = ", ".join(f"{count:,.0f}" if count == count else "-" for count in counts[across, line])
        style = {"fmt": ("o-", "s--", "^:")[line], "color": (BLUE, ORANGE, GREEN)[line], "capsize": 2}
        label = f"{plain(pair[1], 20)} {names[1][line]} (n = {numbers})"
        axes.errorbar(x, means[across, line], errors[across, line], label=label, **style)  # type: ignore[arg-type]
    axes.set_xticks(range(len(across)), [names[0][genotype] for genotype in across])
    measure = "share of cases in" if study.family.name == "binomial" else "mean"
    axes.set(xlabel=f"genotype at {plain(pair[0])}", ylabel=f"{measure} {plain(study.analysed, 60)}")
    axes.set_xlim(-0.4, len(across) - 0.6)
    legend_above(axes, 1)
    return (
        f"The mean of {study.analysed} by the genotypes at {pair[0]} and {pair[1]}, with standard errors and without "
        "adjustment for covariates. Lines that are not parallel show an interaction on this scale."
        + " Animals count by their genotype probabilities." * bool(study.cross)
        + " A dosage or score is shared between the nearest genotypes." * (max(markers) >= len(study.markers.calls))
        + f" Groups of under {FEWEST_SHOWN} samples are not shown." * bool((sizes[~shown] >= 0.5).any())
    )


def _study_of(run: Run, pair: Sequence[str]) -> Study:
    """Of several traits, that in which the pair is strongest."""
    studies = studies_of(run)
    if len(studies) == 1:
        return studies[0]
    edges, ends = run.edges(["source", "target", "score", "trait"]).to_pandas(), [run.nodes.index(one) for one in pair]
    own = edges[edges["source"].isin(ends) & edges["target"].isin(ends)].nlargest(1, "score")["trait"].tolist()
    return next((study for study in studies if study.trait_name in own), studies[0])


def _genotype_names(study: Study, marker: int) -> list[str]:
    other, counted = (
        plain(allele, 6) for allele in study.markers.about.iloc[marker][["other_allele", "counted_allele"]]
    )
    return [f"{other}/{other}", f"{other}/{counted}", f"{counted}/{counted}"] if other and counted else ["0", "1", "2"]
