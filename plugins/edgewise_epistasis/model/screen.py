"""Which markers and pairs a fit may choose from, by score statistics on the training samples alone."""

import numpy as np
import pandas as pd

from edgewise.plugin import EdgewiseError, counted, some
from edgewise_epistasis.model.basis import Samples
from edgewise_epistasis.model.knowledge import listed_pairs, p_value_column, saw_the_trait, without_samples
from edgewise_epistasis.model.setup import Setup

_BLOCK = 256
_NO_PAIRS = np.zeros((0, 2), np.intp)
_PARENT_CHI_SQUARES = np.array([np.inf, 3.841459, 5.991465])  # p = 0.05 at each df


def _as_normal(statistic: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Wilson and Hilferty's z for a chi-square, which puts tests of different df in one order."""
    spread = 2 / (9 * np.maximum(df, 1, dtype=np.float32))
    return np.where(df > 0, (np.cbrt(statistic.clip(0) * spread * 4.5) - 1 + spread) / np.sqrt(spread), -np.inf)


def standardised(values: np.ndarray) -> np.ndarray:
    """Rows with mean 0 and mean square 1, and 0 for what is missing or constant."""
    missing = np.isnan(values)
    values = np.where(missing, 0, values)
    values -= (values.sum(axis=1) / (~missing).sum(axis=1).clip(1))[:, None]
    values[missing] = 0
    spread = np.sqrt(np.einsum("ij,ij->i", values, values) / values.shape[1])
    return values * np.where(spread > 1e-6, 1 / spread.clip(1e-6), 0)[:, None]


class Screen:
    """Variables are numbered with the markers first and the exposures after them."""

    def __init__(self, setup: Setup, samples: Samples, held_out: set[str], residual: np.ndarray) -> None:
        """The `residual` is that of the training `samples` after the covariates, on the scale of the score."""
        self.setup, self.samples, self.held_out, self.options = setup, samples, held_out, setup.parameters
        self.count, self.priors, self.notes = len(samples.markers), setup.priors_without(held_out), list[str]()
        self.residual = (residual / np.abs(residual).max().clip(1e-300)).astype(np.float32)
        exposures = [standardised(samples.exposure(one)) for one in setup.study.exposures]
        partners = [one[:, None].astype(np.float32) for one in (np.ones((1, len(samples))), *exposures)]

        def with_each_partner(rows: np.ndarray) -> np.ndarray:
            directions = self._directions(rows)
            return np.dstack([self._tests(directions, one)[:2] for one in partners])

        blocks = setup.context.map(with_each_partner, samples.markers.stretches())
        self.statistic, self.df = np.concatenate(blocks, axis=1)  # markers by the main effect and each exposure
        main, df = self.statistic[:, 0], self.df[:, 0]
        self.by_main_effect = np.argsort(-_as_normal(main, df), kind="stable")
        self.is_parent = np.append(main > _PARENT_CHI_SQUARES[df.astype(int)], np.ones(len(exposures), bool))
        size = 1 + np.sqrt(main / df.clip(1))
        self.sizes = np.append(size / size.mean(), np.ones(len(exposures), np.float32))
        # A search and the sampler obey heredity themselves. The other fits get only the pairs that it allows.
        self.needed = 0 if self.options.is_search or self.options.fit == "spike-slab" else self.options.parents_needed

    def _directions(self, rows: np.ndarray) -> np.ndarray:
        """Effects by markers by samples: the additive effect, and what dominance adds to it."""
        samples, dominance = self.samples, self.options.chosen_coding != "additive"
        directions = np.zeros((1 + dominance, len(rows), len(samples)), np.float32)
        for at in samples.markers.stretches(np.arange(len(rows))):
            if samples.cross:
                probabilities = samples.probabilities(rows[at])
                counts, hybrid = probabilities @ np.arange(3.0), probabilities[:, :, 1]
            else:
                counts = samples.markers.counts(rows[at])
                hybrid = counts * (2 - counts) * (rows[at] < len(samples.markers.calls))[:, None]
            directions[0, at] = additive = standardised(counts)
            if dominance:
                hybrid = standardised(hybrid)
                directions[1, at] = standardised(hybrid - additive * (hybrid * additive).mean(axis=1, keepdims=True))
        return directions

    def _tests(self, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The chi-square and df of all products of two sets of directions, and the chi-square of the additive one.

        Squared residuals give the variances, so rare cells cannot run away.
        """
        weighted = first * self.residual
        squares = weighted**2
        scores = np.concatenate([weighted @ other.T for other in second])
        variances = np.concatenate([squares @ (other**2).T for other in second])
        statistics = scores**2 / (variances + 1e-30)
        return statistics.sum(axis=0), (variances > 0).sum(axis=0, dtype=np.float32), statistics[0]

    def _weights(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The prior weight of pairs, or 0 where heredity bars them. A column and a row give a table."""
        weights = np.ones(np.broadcast_shapes(first.shape, second.shape), np.float32)
        if self.priors:
            weights[self.priors.favoured(first, second)] = self.options.prior_odds
        if self.options.heredity == "soft":
            weights = weights * self.sizes[first] * self.sizes[second]
        if self.needed:
            weights *= self.is_parent[first].astype(np.int8) + self.is_parent[second] >= self.needed
        return weights

    def _linked(self, first: np.ndarray, second: np.ndarray, r: np.ndarray) -> np.ndarray:
        """The scan's rule, for arrays that broadcast together."""
        if self.options.keep_linked:
            return np.zeros(r.shape, bool)
        first, second = (np.broadcast_to(end, r.shape).flatten() for end in (first, second))
        counts = np.full(r.size, float(len(self.setup.everyone)))
        return self.setup.linkage.linked(first, second, (r**2).astype(np.float64).ravel(), counts).reshape(r.shape)

    def _note_linked(self, count: int) -> None:
        if count:
            self.notes.append(f"Left out {counted(count, 'pair')} of closely linked markers; --keep-linked keeps them.")

    def _screened(self, markers: np.ndarray, most: int) -> tuple[np.ndarray, int]:
        """The best pairs among these markers, and how many were allowed."""
        rows, purpose = np.sort(markers), f"A screen of the pairs among {len(markers):,} markers"
        self.setup.context.require_memory(16.0 * len(rows) * len(self.samples), purpose, "Lower --screen-markers.")
        directions = self._directions(rows)

        def block(start: int) -> tuple[np.ndarray, np.ndarray, int, int]:
            first, second = directions[:, start : start + _BLOCK], directions[:, start:]
            (statistic, df, additive), ends = self._tests(first, second), (rows[start:, None][:_BLOCK], rows[start:])
            linked = self._linked(*ends, first[0] @ second[0].T / len(self.samples)) & np.less(*ends)
            weights = self._weights(*ends)
            df *= np.less(*ends) & ~linked & (weights > 0)
            tests = ((statistic, df), (additive + 2, np.minimum(df, 1)))  # The additive product is the likeliest.
            rank = np.maximum(*(_as_normal(one + 2 * np.log(weights.clip(1e-30)), own) for one, own in tests)).ravel()
            allowed = int(np.count_nonzero(df))
            best = np.argpartition(-rank, min(most, allowed, len(rank) - 1))[: min(most, allowed)]
            return rows[start + np.column_stack(np.divmod(best, df.shape[1]))], rank[best], allowed, int(linked.sum())

        pairs, ranks, allowed, linked = zip(*self.setup.context.map(block, range(0, len(rows), _BLOCK)), strict=True)
        self._note_linked(sum(linked))
        if sum(allowed) > most:
            among = f" among the {len(rows):,} markers with the strongest main effects"
            among = among if len(rows) < self.count else ""
            self.notes.append(f"The screen kept {most:,} of {sum(allowed):,} pairs of markers{among} (--max-pairs).")
        return np.concatenate(pairs)[np.argsort(-np.concatenate(ranks), kind="stable")[:most]], sum(allowed)

    def _listed(self) -> tuple[np.ndarray, int]:
        """The pairs of --candidates. For a fold, a scan is made again without the held-out samples."""
        setup, most, found, rivals = self.setup, self.options.max_pairs, [], 0
        everything = self.count * (self.count - 1) // 2
        for run in setup.inputs.networks("candidates"):
            foreign = not saw_the_trait(run) and p_value_column(run) is not None
            if foreign and self.held_out:  # Another program's scan cannot be made again, so the screen stands in.
                strongest = self.by_main_effect[: self.options.screen_markers]
                pairs, unknown = self._screened(strongest, min(most, len(run)))[0], 0
            else:
                again = without_samples(run, self.held_out, setup.context.threads.count)
                pairs, unknown = listed_pairs(again, setup.ids)
            if unknown and not len(pairs) and not self.held_out:
                raise EdgewiseError(
                    f"--candidates {run.name} joins no two markers of the study ({some(setup.ids, 3)}); its nodes are "
                    f"{some(run.nodes, 3)}. Give pairs of markers, or a network of genes as --prior with --genes."
                )
            if unknown:
                edges = counted(unknown, "edge")
                self.notes.append(f"Left out {edges} of {run.name} whose markers are not in the study.")
            scanned = [one.record.pairs for one in run.lineage() if one.record.scorer == "epistasis"]
            rivals += everything if foreign else max(scanned, default=int((pairs[:, 1] < self.count).sum()))
            pairs = pairs[(pairs[:, 0] < self.count) & (self._weights(*pairs.T) > 0)]
            if len(pairs) > most:
                self.notes.append(f"Took the best {most:,} of the {len(pairs):,} pairs of {run.name} (--max-pairs).")
            found.append(pairs[:most])
        pairs = np.unique(np.concatenate([_NO_PAIRS, *found]), axis=0)
        genetic = pairs[pairs[:, 1] < self.count]
        first, second = (self._directions(end)[0] for end in genetic.T)
        linked = self._linked(genetic[:, 0], genetic[:, 1], (first * second).mean(axis=1))
        self._note_linked(int(linked.sum()))
        return np.concatenate([genetic[~linked], pairs[pairs[:, 1] >= self.count]]), min(rivals, everything)

    def _with_exposures(self, among: np.ndarray) -> tuple[np.ndarray, int]:
        weights = self._weights(among[:, None], np.arange(self.count, len(self.setup.ids))).astype(np.float64)
        allowed = (self.df[among, 1:] > 0) & (weights > 0)
        marker, exposure = np.nonzero(allowed)
        statistic, df = self.statistic[among, 1:][allowed], self.df[among, 1:][allowed]
        best = np.argsort(-_as_normal(statistic + 2 * np.log(weights[allowed]), df), kind="stable")
        if len(best) > (most := self.options.max_markers):
            self.notes.append(f"The screen kept {most:,} of {len(best):,} GxE pairs (--max-markers).")
        return np.column_stack([among[marker], self.count + exposure])[best[:most]], len(best)

    def choose(self, among: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The markers, the pairs, each pair's prior weight, and how many terms of each kind there were to choose from.

        With `among`, they are all those markers and all their pairs; if it is empty, the best main effects alone.
        """
        options, markers, pairs, rivals = self.options, self.by_main_effect[: self.options.max_markers], _NO_PAIRS, 0
        if len(markers) < self.count:
            self.notes.append(f"The screen kept {len(markers):,} of {self.count:,} main effects (--max-markers).")
        if among is not None and len(among):
            markers, (pairs, rivals) = among, self._screened(among, len(among) ** 2)
        elif among is None and "candidates" in self.setup.inputs:
            pairs, rivals = self._listed()
        elif among is None and options.max_pairs:
            pairs, rivals = self._screened(self.by_main_effect[: options.screen_markers], options.max_pairs)
        exposed, exposed_rivals = self._with_exposures(np.arange(self.count) if among is None else among)
        terms = self._without_twins(markers, np.concatenate([pairs, exposed]))
        return *terms, np.maximum([self.count, rivals, exposed_rivals], 1)

    def _without_twins(self, markers: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every marker involved, and each pair once with its weight, GxG first. No fit can choose among markers of
        equal genotypes, so one stands for all: that which the prior favours, or else the first."""
        pairs = pairs[np.lexsort([pairs[:, 1], pairs[:, 0], -self._weights(*pairs.T)])]
        weights = self._weights(*pairs.T).astype(np.float64)
        involved = pd.unique(np.concatenate([pairs[weights > 1].ravel(), np.union1d(markers, pairs)]))
        involved, stands_for = involved[involved < self.count], np.arange(len(self.setup.ids))
        firsts: dict[bytes, int] = {}
        for marker, values in zip(involved, self._directions(involved)[0].round(5), strict=True):
            key = (values * np.sign(values[np.argmax(values != 0)]) + 0.0).tobytes()
            stands_for[marker] = firsts.setdefault(key, marker)
        if twins := [self.setup.ids[one] for one in involved if stands_for[one] != one]:
            count = counted(len(twins), "marker")
            self.notes.append(f"Left out {count} with the same genotypes as another: {some(twins)}.")
        pairs, first = np.unique(np.sort(stands_for[pairs], axis=1), axis=0, return_index=True)
        kept = np.flatnonzero(pairs[:, 0] != pairs[:, 1])
        kept = kept[np.argsort(pairs[kept, 1] >= self.count, kind="stable")]
        return np.unique(stands_for[involved]), pairs[kept], weights[first[kept]]
