"""What a run asked, what it found and whether that is significant: the first screen of its page."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from edgewise.analysis.membership import grouped_by
from edgewise.engine.selection import DEFAULT_FDR
from edgewise.errors import counted
from edgewise.output.outgoing import is_text
from edgewise.output.plots.findings import findings_of, sign_column
from edgewise.output.report.excerpt import Excerpt
from edgewise.output.report.words import called, listing, pairs, rule
from edgewise.runs.conversion import annotated
from edgewise.runs.run import Run
from edgewise.runs.views import is_imported

_EDGES_NAMED, _BUSIEST_NAMED = 5, 3
_STRONGER = "Stronger, but with a note"
_LABEL = re.compile(r"(gene[ _]?)?(symbol|name)|preferred_name", re.IGNORECASE)

Edge = dict[str, Any]


def label_column(annotations: pa.Table) -> str | None:
    """The annotation that holds the nodes' symbols or names."""
    texts = (one.name for one in annotations.schema if is_text(one.type) or pa.types.is_dictionary(one.type))
    return next(filter(_LABEL.fullmatch, texts), None)


def _number(value: float) -> str:
    """Four digits, and more just below 1, so that a probability is not rounded up to certainty."""
    digits = 1 - math.floor(math.log10(1 - abs(value))) if 0.999 < abs(value) < 1 else 4
    return f"{value:.{digits}g}"


class Lead:
    """The attributes are what the template shows of a run. A run of `modules` has no excerpt."""

    def __init__(self, run: Run, excerpt: Excerpt | None, annotations: pa.Table | None) -> None:
        self.run, self.found, self.meaning, self.sign = run, findings_of(run), run.record.edges, sign_column(run)
        # The steps lead from the run that made these edges, through any filters and renamings, to this one.
        self.steps = [run]
        while self.steps[0].record.kind in ("filtered", "renamed"):
            self.steps.insert(0, self.steps[0].parents[0][1])
        self.scan, described = self.steps[0], annotated(run.nodes if annotations else [], annotations)
        labels = zip(run.nodes, described[name].to_pylist(), strict=True) if (name := label_column(described)) else ()
        self.labels = {node: f"{label} ({node})" for node, label in labels if label and label != node}
        self.tables = {name: table for name in self.scan.record.shown_tables if len(table := self.scan.table(name))}
        earlier = [f"In {one.name}: {note}" for one in self.steps[:-1] for note in one.notes if note not in run.notes]
        self.notes = run.notes + earlier
        self.beside: list[dict[str, Any]] = []
        self.gallery: list[dict[str, Any]] = []
        self.omitted: list[str] = []
        if excerpt is None:
            modules = counted(int(np.count_nonzero(self.found.in_degrees)), "module")
            self.headline = f"{counted(len(run), 'node')} of {(grouped_by(run) or run).name} form {modules}."
            return
        self.question, self.headline = self.meaning.question or self._question(), self._headline()
        self.sentences = [*self._selection(), *self._certainty(), *self._signs(), *self._busiest()]
        self.strongest = excerpt.edges[: excerpt.strongest]
        best = list(self._best(excerpt))
        self.plotted = [(title, edge) for title, edge in best if title != _STRONGER]
        if self.found.tested:
            significant = self.strongest.filter(np.asarray(self.strongest["qvalue"]) <= DEFAULT_FDR)[:_EDGES_NAMED]
            best += [("", edge) for edge in significant.to_pylist() if all(edge != one for _, one in best)]
        self.named = [self._line(title, edge) for title, edge in best[:_EDGES_NAMED]]

    def html(self, table: Any) -> str:
        cells = table.astype(object).map(self._cell, na_action="ignore").fillna("")
        return cells.to_html(index=False, border=0, justify="left")

    def _cell(self, value: Any) -> str:
        """A node's id, or a value from one of the tables."""
        if isinstance(value, float):
            return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else _number(value)
        return self.labels.get(value, value) if isinstance(value, str) else str(value)

    def _question(self) -> str:
        verbs = (name.lower().replace("_", " ") for name in self.meaning.relationships)
        link = " or ".join(verb if verb.split(" ")[0].endswith("s") else f"is {verb}" for verb in verbs)
        options = self.scan.record.parameters
        about = "".join(f" The {name} is {options[name]}." for name in ("trait", "outcome") if options.get(name))
        return f"An edge means that one node {link} another.{about}"

    def _headline(self) -> str:
        run, found, scan = self.run, self.found, self.scan
        if not run.record.pairs:
            return "No pairs."
        if not len(run):
            return f"None of the {pairs(run, run.record.pairs)} passed the rule ({rule(run)})."
        if not found.count:
            return f"None of the {pairs(run, len(run))}{'' if run.complete else ' kept'} has {found.criterion}."
        total, among = pairs(run, scan.record.pairs), f"among {counted(int(np.count_nonzero(found.degrees)), 'node')}"
        if is_imported(run):
            return f"The network lists {counted(found.count, 'edge')} {among}."
        if found.by_rank and found.count == len(run) == scan.record.pairs:
            return f"Scored {total}, {among}."
        if found.by_rank:
            kept = total if len(run) == scan.record.pairs else f"the {len(run):,} kept of {total}"
            return f"Of {kept}, the strongest {found.count:,} have {found.criterion}, {among}."
        criterion, basis = found.criterion or self._limits(), f"out of {total}"
        if scan.record.layout == "listed" and scan.parents:  # Its pairs were chosen from others, and may be no tests.
            basis = f"made from {listing(called(parent) for _, parent in scan.parents)}"
        return f"Found {counted(found.count, 'edge')}{f' with {criterion}' if criterion else ''} {among}, {basis}."

    def _limits(self) -> str:
        """The run's rule, if it only limits the score or the q-value."""
        selection = self.run.record.selection
        return rule(self.run) if selection and set(selection) <= {"fdr", "min_score"} else ""

    def _selection(self) -> Iterator[str]:
        """Where the edges came from, and each rule that they passed on the way."""
        run, found = self.run, self.found
        if not len(run):
            yield "That does not show that there is no effect. Score with --top 5 to see the best pairs there are."
            return
        if is_imported(run):
            yield f"It was read from {self.scan.record.datasets[0].name}."
        yield f"Score: {self.meaning.score}." if self.meaning.weighted else "Its edges have no scores."
        for step in self.steps:
            if len(step) < step.record.pairs and (len(self.steps) > 1 or found.count < len(run) or not self._limits()):
                yield f"{step.name} kept {len(step):,} of {pairs(run, step.record.pairs)} ({rule(step)})."
        if found.unscored:
            lack = "p-value" if self.meaning.rank_by == "pvalue" else "score"
            yield f"There is no {lack} for {found.unscored:,} of the {pairs(run, len(run))} kept."

    def _certainty(self) -> Iterator[str]:
        """A q-value speaks of all the tests that reach it, and not of a part that was chosen in some other way."""
        run, found, rules = self.run, self.found, {name for step in self.steps for name in step.record.selection}
        if np.isnan(found.highest_qvalue):
            if len(run) and not (found.tested or is_imported(run) or {"pvalue", "included"} & set(run.columns)):
                yield "No statistical test was made, so none of these is known to be significant."
        elif found.count == 1:
            yield f"The edge {'is' if found.significant else 'is not'} significant at q ≤ {DEFAULT_FDR:g}."
        elif self.meaning.correction and not rules & {"top", "min_score"}:
            false = found.highest_qvalue * found.count
            about = "less than one" if false < 0.95 else f"about {false:,.0f}"
            yield f"By their q-values, expect {about} of the {found.count:,} to be false."
        else:
            reach = {0: "none", found.count: "all"}.get(found.significant, f"{found.significant:,}")
            yield f"Of these {found.count:,}, {reach} reach q ≤ {DEFAULT_FDR:g}."

    def _sign_words(self, sign: int, noun: str = "") -> str:
        """As in "positive score (synergy)"."""
        meanings = self.meaning.signs
        return f"{'positive' if sign > 0 else 'negative'}{noun}" + (f" ({meanings[sign > 0]})" if meanings else "")

    def _signs(self) -> Iterator[str]:
        found = self.found
        if found.count > 1 and (self.meaning.signs or found.negative):
            counts = {self._sign_words(1): found.positive, self._sign_words(-1): found.negative}
            counts["0 or without a finite value"] = found.count - found.positive - found.negative
            parts = listing(f"{kind} for {count:,}" for kind, count in counts.items() if count)
            yield f"Of the {found.count:,}, the {self.sign.replace('_', ' ')} is {parts}."

    def _busiest(self) -> Iterator[str]:
        degrees = self.found.out_degrees if self.run.directed else self.found.degrees
        order = np.argsort(-degrees, kind="stable")
        if busiest := [at for at in order[:_BUSIEST_NAMED] if degrees[at] > 1]:
            named = [f"{self._cell(self.run.nodes[at])} with {degrees[at]:,}" for at in busiest]
            if tied := np.count_nonzero(degrees[order[len(busiest) :]] == degrees[busiest[-1]]):
                named.append(f"{counted(int(tied), 'more node')} with as many")
            yield f"The most edges {'lead from' if self.run.directed else 'meet at'} {listing(named)}."

    def _best(self, excerpt: Excerpt) -> Iterator[tuple[str, Edge]]:
        """The strongest edge with its title or, where the sign has a meaning, the strongest of each sign."""
        meaning, found = self.meaning, self.found
        if not meaning.weighted or len(self.run) == found.unscored:
            return
        if found.tested and not found.count:
            yield from (("Closest to significance", edge) for edge in excerpt.edges[:1].to_pylist())
        # A significant edge without a finite estimate has no sign, and might outrank the best of both.
        unsigned = meaning.rank_by == "pvalue" and found.count > found.negative + found.positive
        for sign in (1, -1) if (meaning.signs or (meaning.magnitude and found.negative)) and not unsigned else (0,):
            if not (edges := self._first_two(sign)):
                continue
            kind = self._sign_words(sign, f" {self.sign.replace('_', ' ')}") if sign else "edge"
            title = f"{'Most significant' if meaning.rank_by == 'pvalue' else 'Strongest'} {kind}"
            # With no test to vouch for it, a score that carries a note may be an artefact.
            doubtful = edges[0].get("note") and not (found.tested or is_imported(self.run))
            if doubtful and (plain := self._first_two(sign, without_note=True)):
                yield from [(f"{title} without a note", plain[0]), (_STRONGER, edges[0])]
            else:
                ranks = [(edge[meaning.rank_by], edge.get("pvalue")) for edge in edges]
                yield f"{title}, one of several that tie" if ranks[:1] == ranks[1:] else title, edges[0]

    def _first_two(self, sign: int, without_note: bool = False) -> list[Edge]:
        """The best edges of a sign (0 for any). The run is read only if the page's strongest are too few to tell."""
        run, found = self.run, self.found

        def best(edges: pa.Table) -> pa.Table:
            keep = found.among(edges) if found.tested else ~np.isnan(run.rank(edges))
            if sign:
                keep = keep & (sign * np.asarray(edges[self.sign], np.float64) > 0)
            edges = edges.filter(keep & np.asarray(edges["note"].is_null()) if without_note else keep)
            return edges.take(run.best_first(edges)[:2])

        edges = best(self.strongest)
        expected = {0: found.count, 1: found.positive, -1: found.negative}[sign] if found.tested else 2
        if len(edges) < min(expected, 2) and len(self.strongest) < len(run):
            edges = run.with_ids(best(pa.concat_tables(map(best, run.batches()))))
        return edges.to_pylist()

    def _line(self, title: str, edge: Edge) -> str:
        """Keys such as level_a and level_b belong to the two ends, and stand beside them."""
        keys = {key: edge[key] for key in self.meaning.keys if edge.get(key) is not None}
        source, target = (
            self._cell(edge[end]) + "".join(f" ({key[:-2]} {keys[key]})" for key in keys if key.endswith(side))
            for end, side in (("source", "_a"), ("target", "_b"))
        )
        where = [f"{key.replace('_', ' ')} {value}" for key, value in keys.items() if not key.endswith(("_a", "_b"))]
        values = {edge[name]: name for name in ("score", self.sign) if edge[name] is not None}
        numbers = [f"{name} {_number(value)}" for value, name in values.items()]
        for name in ("pvalue", "qvalue"):
            if isinstance(edge.get(name), float):
                numbers.append(f"{name[0]} = {edge[name]:.2g}" if edge[name] else f"{name[0]} ≈ 0")
        sign = self.meaning.signs[edge[self.sign] > 0] if self.meaning.signs and edge[self.sign] else ""
        facts = filter(None, [", ".join(where), ", ".join(numbers), "" if sign in title else sign, edge.get("note")])
        line = f"{source} {'→' if self.run.directed else 'with'} {target} ({'; '.join(facts)})"
        return f"{title}: {line}" if title else line
