"""From some training samples to a problem: the covariates, the screen, and the candidates' columns."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from edgewise_epistasis.model.basis import marker_basis
from edgewise_epistasis.model.fits.evidence import score_tests
from edgewise_epistasis.model.fits.likelihood import NotConverged, Response, Solution, solve
from edgewise_epistasis.model.fits.penalised import Fold
from edgewise_epistasis.model.fits.problem import GXE, GXG, MAIN, Problem, Products
from edgewise_epistasis.model.fits.variance import excess_variance
from edgewise_epistasis.model.screen import Screen
from edgewise_epistasis.model.setup import Setup
from edgewise_epistasis.study.assembly import independent
from edgewise_epistasis.study.kinship import Kinship
from edgewise_epistasis.study.null import Null

_ADDITIVE_WEIGHT = 12.0
_CURVED = {"exposure": 3.0, "covariate": 16.0, "hinge": 10.0}  # a chi-square on 1 df
_KNOTS = 6
_POLYGENIC_MARKERS = 3000


class Background:
    """What is fitted before any candidate: covariates, exposures, and a polygenic score if the samples are related."""

    def __init__(self, setup: Setup, train: np.ndarray) -> None:
        self.setup, self.train, self.samples = setup, train, setup.samples.take(train)
        values, roles = self.samples.values(setup.measured), setup.measured["role"].to_numpy()
        self.kept, centre = np.flatnonzero(independent(values.T)), values.mean(axis=1) * (roles == "exposure")
        self.measured, values = setup.measured.assign(centre=centre), values - centre[:, None]
        self.fixed = Products(values, np.column_stack([self.kept, np.zeros_like(self.kept)]))
        self.offset, self.heritability = np.zeros(len(setup.samples)), 0.0
        self.null = self._null_fit()
        for row in self.kept[1:].tolist():
            if not {"all", setup.measured["column"][row]} & set(setup.parameters.numeric):
                self._allow_curve(row, _CURVED[roles[row]])
        self.polygenic, self.polygenic_weights = self.measured.iloc[:0], np.zeros(0)
        if setup.related:
            self._add_polygenic_score()
        weights, residual = self.response(train).working(self.null.eta)
        held_out = {setup.study.samples[sample] for sample in np.setdiff1d(setup.everyone, train)}
        self.screen = Screen(setup, self.samples, held_out, weights * residual)

    def response(self, samples: np.ndarray) -> Response:
        return Response(self.setup.study.trait[samples], self.setup.study.family, self.offset[samples])

    def _null_fit(self) -> Solution:
        if solution := solve(self.response(self.train), self.fixed[:]):
            return solution
        raise NotConverged("The fit of the covariates", "One of them may separate cases from controls: leave it out.")

    def _allow_curve(self, row: int, bar: float) -> None:
        """Add a quantity's square, and a linear spline if that is not enough. Otherwise the products of markers that
        raise the quantity would stand in for its curve."""
        values, first = self.fixed.values, len(self.measured)
        self._add_if_clear(Products(values, np.array([[row, row]])), bar)
        knots = np.array([part.mean() for part in np.array_split(np.sort(values[row]), _KNOTS)])
        values = np.vstack([values, (values[row] - knots[:, None]).clip(0)])
        if self._add_if_clear(Products(values, np.array([[first + at, 0] for at in range(_KNOTS)])), _CURVED["hinge"]):
            own = self.measured.iloc[[row] * _KNOTS]
            hinges = own.assign(role="hinge", centre=own["centre"] + knots)
            self.measured = pd.concat([self.measured, hinges], ignore_index=True)

    def _add_if_clear(self, columns: Products, bar: float) -> bool:
        response, factors = self.response(self.train), np.vstack([self.fixed.factors, columns.factors])
        clear = score_tests(response, self.fixed[:], self.null.eta, columns).max() > bar * self.null.dispersion
        if solution := clear and solve(response, Products(columns.values, factors)[:]):
            self.fixed = Products(columns.values, factors[solution.estimable])
            self.null = self._null_fit()
        return bool(solution)

    def _add_polygenic_score(self) -> None:
        """The scan's kinship model, as weights on evenly spaced markers so that new samples can be given a value."""
        study, train = self.setup.study, self.train
        rows = np.unique(np.linspace(0, len(study.markers) - 1, _POLYGENIC_MARKERS).astype(np.intp))
        spread = np.ma.masked_invalid(study.counts(rows).take(train, axis=1)).std(axis=1).filled(0)
        rows, spread = rows[spread > 0], spread[spread > 0] * np.sqrt(np.count_nonzero(spread))
        null = Null.of(study.trait[train], self.fixed[:].T, study.family)
        training = replace(study.with_markers(rows).shuffled(train), samples=[study.samples[one] for one in train])
        if kinship := Kinship.fitted(training, null):
            self.polygenic = marker_basis(self.samples, rows, "additive").assign(column="polygenic")
            values = self.setup.samples.values(self.polygenic)
            predicted = (kinship.added_to(null).predictor - null.predictor) * null.unit
            per_sample = kinship.vectors @ (predicted @ kinship.vectors / kinship.values)
            self.polygenic_weights = values.take(train, axis=1) @ per_sample / spread**2
            self.offset, self.heritability = self.polygenic_weights @ values, kinship.heritability
            self.null = self._null_fit()

    def design(self, among: np.ndarray | None = None) -> "Design":
        """Of the screen's candidates, or of all terms `among` some markers."""
        setup, screen, first = self.setup, self.screen, len(self.measured)
        markers, pairs, weights, rivals = screen.choose(among)
        coded = marker_basis(self.samples, markers, setup.parameters.chosen_coding)
        basis = pd.concat([self.measured, coded], ignore_index=True)
        rows_of: dict[int, list[int]] = {-1: [0]}
        for row, name in enumerate(coded["variable"].tolist(), first):
            rows_of.setdefault(setup.samples.positions[name], []).append(row)
        for index, exposure in enumerate(setup.study.exposures, screen.count):
            rows_of[index] = np.flatnonzero(setup.measured["column"].isin(exposure.column_names)).tolist()
        ends = np.concatenate([np.column_stack([markers, np.full(len(markers), -1)]), pairs])
        by_term = [list(product(rows_of[one], rows_of[other])) for one, other in ends.tolist()]
        factors = np.array([column for columns in by_term for column in columns])
        term = np.repeat(np.arange(len(ends)), list(map(len, by_term)))
        _require_memory(setup, len(basis), len(term), len(self.train))
        one, other = ends[term].T
        kind = np.select([other < 0, other < screen.count], [MAIN, GXG], GXE)
        # Most interactions that can be found are additive by additive, so that column has most of the error rate.
        additive = ((basis["column"] == "a") | (basis["role"] != "marker")).to_numpy()[factors].all(axis=1)
        share = np.where(additive & (kind != MAIN), _ADDITIVE_WEIGHT, 1.0)
        problem = Problem(
            response=self.response(self.train),
            fixed=self.fixed[:],
            null=self.null,
            x=Products(self.samples.values(basis), factors),
            term=term,
            kind=kind,
            parents=np.where((factors >= first) & (kind != MAIN)[:, None], factors - first, -1),
            rivals=rivals[kind],
            share=share / np.bincount(term, share)[term],
            weight=np.concatenate([np.ones(len(markers)), weights])[term],
            excess=np.ones(len(term)),
            groups=_group_signs(screen, coded, one),
            protected=(kind == MAIN) & np.isin(one, pairs) & screen.is_parent[one] & (screen.needed > 0),
        )
        problem = replace(problem, excess=excess_variance(problem, bool(setup.study.cross), setup.owners[self.train]))
        return Design(self, basis, ends, problem)


@dataclass(frozen=True)
class Design:
    background: Background
    basis: pd.DataFrame
    ends: np.ndarray
    """Each term's two variables; -1 is the second of a main effect."""
    problem: Problem

    @property
    def factors(self) -> np.ndarray:
        """For each covariate and then each candidate column, the two rows of the basis whose product it is."""
        return np.concatenate([self.background.fixed.factors, self.problem.x.factors])

    def fold(self, held_out: np.ndarray) -> Fold:
        """All folds are held at once and only choose a penalty, so single precision serves."""
        values, x = self.background.setup.samples.take(held_out).values(self.basis), self.problem.x
        problem = replace(self.problem, x=replace(x, values=x.values.astype(np.float32)))
        return Fold(problem, self.background.response(held_out), Products(values, self.factors))


def _group_signs(screen: Screen, coded: pd.DataFrame, markers: np.ndarray) -> np.ndarray:
    """Columns by groups: the additive main effects of each gene or pathway, turned towards the minor allele."""
    if screen.priors is None or screen.priors.groups is None or screen.options.chosen_coding == "codominant":
        return np.zeros((len(markers), 0))
    members = screen.priors.groups[markers[: len(coded)]].tocsc()
    members = members[:, np.flatnonzero(np.diff(members.indptr) > 1)].toarray() > 0
    signs = members * (np.where(coded["frequency"] > 0.5, -1.0, 1.0) * (coded["column"] == "a").to_numpy())[:, None]
    return np.pad(signs[:, np.count_nonzero(signs, axis=0) > 1], [(0, len(markers) - len(coded)), (0, 0)])


def _require_memory(setup: Setup, factors: int, columns: int, samples: int) -> None:
    """Each fold holds the basis. Only the fits that use all columns at once hold those too."""
    options = setup.parameters
    bases = 2 + (1 + options.folds / 2) * options.is_cross_validated
    copies = 3 * (options.is_search or options.fit in ("ridge", "student-t", "full", "spike-slab"))
    squares = {"ridge": 4, "student-t": 4, "full": 4, "spike-slab": 1}.get(options.fit, 0)
    draws = 1500 * options.chains * (options.fit == "spike-slab")
    needed = 8.0 * (bases * factors * samples + columns * (copies * samples + squares * columns + draws))
    purpose = f"A model with {columns:,} candidate columns"
    setup.context.require_memory(needed, purpose, "Lower --max-pairs, or use --coding additive.")
