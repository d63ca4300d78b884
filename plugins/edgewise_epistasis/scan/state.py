"""A scan of one trait or several. Each source's row is repeated, once for each trait, and `trait` is a key column."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from edgewise.plugin import (
    Block,
    Context,
    Edges,
    Grid,
    Listed,
    Note,
    Pairs,
    Plan,
    Scorer,
    Scores,
    Summary,
    Triangle,
    found_together,
    some,
)
from edgewise_epistasis.numerics.fits import DF, DF_RESIDUAL, EFFECTS, IDENTICAL, R2, STATISTIC, Findings, N
from edgewise_epistasis.scan.common import CITATION, LN_10, ScanParameters, whole
from edgewise_epistasis.scan.inflation import Calibration
from edgewise_epistasis.scan.permutations import Permutations

P = TypeVar("P", bound=ScanParameters)
NOTES = (
    Note("no test, as the genotypes leave nothing for an interaction to explain"),
    Note("the fit did not converge, or left no residual variance"),
    Note("separated, as some genotypes hold only cases, only controls or only zero counts"),
    Note("the p-value is from a robust test, as extreme values or unequal variance could have made it smaller"),
    Note("the markers are closely linked, which can mimic an interaction; --keep-linked tests them", leave_out=True),
    Note("already tested with source and target the other way round", leave_out=True),
)
"""In the order of the codes in `numerics.fits`."""


class _RepeatedTriangle(Triangle):
    def __init__(self, once: Pairs, times: int) -> None:
        self.once, self.times, self.nodes = once, times, once.nodes
        self.sources, self.targets = once.sources.repeat(times), once.targets

    def __len__(self) -> int:
        return len(self.once) * self.times

    def blocks(self, rows: int | None = None) -> Iterator[Block]:
        for block in self.once.blocks(rows and max(rows // self.times, 1)):
            yield Block(slice(block.rows.start * self.times, block.rows.stop * self.times), block.columns)

    def cells(self, block: Block) -> np.ndarray:
        return self.targets[block.columns] > self.sources[block.rows, None]

    def most_partners(self) -> np.ndarray:
        return self.once.most_partners() * self.times


class Scan(ABC):
    """The state of both scorers. Each says how to test a block in every trait, and how to describe its cells."""

    def __init__(self, calibrations: Sequence[Calibration], context: Context) -> None:
        self.calibrations, self.studies = calibrations, [one.study for one in calibrations]
        self.names, self.count = tuple(study.trait_name for study in self.studies), len(calibrations)
        self.shuffles: list[Permutations] = []
        several = f"each of {self.count} traits ({some(self.names)})"
        self.in_words = several if self.count > 1 else self.studies[0].analysed
        for name, one in zip(self.names, calibrations, strict=True):
            if self.count == 1 and one.said:
                context.note(" ".join(one.said))
            elif one.inflation > 1 or len(one.steps) > 1:
                context.note(" ".join([f"{name}:", *one.said]))

    @abstractmethod
    def test(self, block: Block) -> list[Findings]: ...

    @abstractmethod
    def describe(self, block: Block, fits: np.ndarray, traits: np.ndarray, *cells: np.ndarray) -> dict[str, Any]: ...

    def plan(self, pairs: Pairs, edges: Edges, block_rows: int | None, tables: Mapping[str, pa.Table]) -> Plan:
        """From what one trait would have, with the columns, notes and tables that all scans have."""
        columns = {
            "n": "samples in the test",
            "df": "degrees of freedom of the interaction",
            "statistic": "chi-square, or F where the dispersion is estimated",
            **edges.columns,
        }
        if self.shuffles:
            columns["adjusted_p"] = "family-wise p-value, from the permutations"
        if self.count > 1:
            pairs, columns = self._repeated(pairs), {"trait": "the trait", **columns}
            edges = replace(edges, labels={**edges.labels, "trait": self.names}, keys=("trait",))
        self.edges = replace(edges, columns=columns, correction="bh", notes=NOTES, bounds=(0, None))
        about = {
            "trait": self.names,
            "family": [study.family.name for study in self.studies],
            "transform": [study.scale for study in self.studies],
            "samples": [len(study.samples) for study in self.studies],
            "divided_by": [one.inflation for one in self.calibrations],
        }
        steps = [{"model": list(one.steps), "inflation": list(one.steps.values())} for one in self.calibrations]
        tables = {**self.stacked("inflation", steps), "traits": pa.table(about), **tables}
        return Plan(self, pairs, self.edges, tables, block_rows=block_rows and block_rows * self.count)

    def _repeated(self, pairs: Pairs) -> Pairs:
        if pairs.layout == "listed":
            return Listed(pairs.nodes, pairs.sources.repeat(self.count), pairs.targets.repeat(self.count))
        if pairs.layout == "triangle":
            return _RepeatedTriangle(pairs, self.count)
        return Grid(*([pairs.nodes[at] for at in end] for end in (pairs.sources.repeat(self.count), pairs.targets)))

    def method(self, model: str, *more: str) -> str:
        """The scan in prose, for a paper's methods section."""
        families = dict.fromkeys(f"{one.family.name} with the {one.family.link} link" for one in self.studies)
        covariates = dict.fromkeys(name for one in self.studies for name in one.covariate_names[1:])
        adjusted = f", adjusted for {some(covariates, 12)}" if covariates else ""
        sentences = [f"{model} in a generalised linear model ({'; '.join(families)}){adjusted}."]
        if rescaled := [one.analysed for one in self.studies if one.scale != "none"]:
            sentences.append(f"The analysis was of {some(rescaled)}.")
        if any(one.null.polygenic for one in self.calibrations):
            sentences.append("A polygenic value from a mixed model with marker kinship was an offset in each test.")
        if (divisor := max(one.inflation for one in self.calibrations)) > 1:
            factor = f"up to {divisor:.2f}" if self.count > 1 else f"{divisor:.2f}"
            sentences.append(f"Statistics were divided by an inflation factor of {factor}.")
        return " ".join([*sentences, *more])

    def scores(self, block: Block) -> Scores:
        first, skipped = divmod(block.rows.start, self.count)
        once = replace(block, rows=slice(first, -(-block.rows.stop // self.count)))  # each of its pairs
        found = self.test(once)

        def interleaved(parts: list[np.ndarray]) -> np.ndarray:
            merged = parts[0] if self.count == 1 else np.stack(parts, axis=1).reshape(-1, *block.shape[1:])
            return merged[skipped : skipped + block.shape[0]]

        log_p, notes = interleaved([one.log_p for one in found]), interleaved([one.notes for one in found])

        def score(*cells: np.ndarray) -> np.ndarray:
            return log_p[cells] / -LN_10 + 0.0

        def described(*cells: np.ndarray) -> dict[str, Any]:
            rows, traits = np.divmod(cells[0] + skipped, self.count)
            fits, adjusted = np.empty((len(found[0].fits), len(rows))), np.empty(len(rows))
            for trait, own in enumerate(found):
                at = np.flatnonzero(traits == trait) if self.count > 1 else slice(None)
                fits[:, at] = own.fits_of(*(part[at] for part in (rows, *cells[1:])))
                if self.shuffles:
                    adjusted[at] = self.shuffles[trait].adjusted_p(score(*cells)[at])
            columns = self._columns(fits, traits) | {"trait": traits, "adjusted_p": adjusted}
            return self.describe(once, fits, traits, rows, *cells[1:]) | columns

        exact = min(one.limits.log_p_exact for one in found)
        columns = found_together(self.edges.columns, described)
        return Scores(score, log_p, columns=columns, note=notes, log_p_exact=exact)

    def _columns(self, fits: np.ndarray, traits: np.ndarray) -> dict[str, Any]:
        """Those that every scan has. It blanks, in `fits`, the estimates of pairs with no test."""
        untested = (fits[DF] == 0) | ~(fits[R2] < IDENTICAL)
        fits[STATISTIC, untested] = fits[EFFECTS + 1 :: 2, untested] = np.nan
        divisors = np.take([one.inflation for one in self.calibrations], traits)
        divisors *= np.where(np.isfinite(fits[DF_RESIDUAL]), fits[DF].clip(1), 1)
        df = whole(np.where(untested, 0, fits[DF]))
        return {"n": whole(fits[N]), "df": df, "statistic": fits[STATISTIC] / divisors}

    def effects(self, fits: np.ndarray, traits: np.ndarray, suffixes: Sequence[str]) -> dict[str, np.ndarray]:
        """Effects and standard errors in each trait's units. An effect with no standard error is no estimate."""
        scales = np.take([one.null.unit / one.retained for one in self.calibrations], traits)
        inflations, columns = np.take([one.inflation for one in self.calibrations], traits), {}
        for suffix, effects, variances in zip(suffixes, fits[EFFECTS::2], fits[EFFECTS + 1 :: 2], strict=False):
            columns[f"effect{suffix}"] = np.where(np.isnan(variances), np.nan, effects * scales)
            columns[f"se{suffix}"] = np.sqrt(variances * inflations) * scales
        return columns

    def stacked(self, name: str, columns: Sequence[Mapping[str, Any]]) -> dict[str, pa.Table]:
        """Each trait's columns as one side table, which names the trait if there are several. It may be none."""
        tables = [(trait, table) for trait, table in zip(self.names, map(pa.table, columns), strict=True) if len(table)]
        parts = [one.add_column(0, "trait", pa.repeat(trait, len(one))) for trait, one in tables]
        return {name: pa.concat_tables(parts).drop_columns([] if self.count > 1 else "trait")} if parts else {}


class ScanScorer(Scorer[P]):
    version = "3"
    citation = CITATION

    def score(self, state: Scan, block: Block) -> Scores:
        return state.scores(block)

    def summarise(self, state: Scan, tallies: Mapping[str, Any]) -> Summary:
        if not state.shuffles:
            return Summary()
        thresholds = state.stacked("thresholds", [one.thresholds for one in state.shuffles])
        maxima = state.stacked("permutations", [one.maxima for one in state.shuffles])
        return Summary(tables=thresholds | maxima, shown=("thresholds",))
