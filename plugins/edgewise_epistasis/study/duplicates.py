"""Samples with the same genotypes: identical twins, repeated visits, or replicates of an inbred line."""

import math

import numpy as np
import pandas as pd

from edgewise_epistasis.study.assembly import Study

_MARKERS, _ROUNDS = 128, 24
_MOST_ERRORS = 0.1  # of the differences between two unrelated samples
_CLEAR = 3.0  # in standard errors


def genomes(study: Study) -> np.ndarray:
    """For each sample, the first that has its genotypes, apart from missing calls and a few errors.

    Samples are compared if they agree at a random few markers, so the work grows only with their number.
    """
    markers, count, random = study.markers, len(study.samples), np.random.default_rng(0)
    rows = np.linspace(0, len(markers) - 1, min(len(markers), _MARKERS)).astype(np.intp)
    calls = np.vstack([np.fmin(markers.counts(some).round(), 3).astype(np.int8) for some in markers.stretches(rows)])
    shares = np.array([np.bincount(row.clip(0), minlength=4)[:3] for row in calls]) + 1e-9
    alike = ((shares / shares.sum(axis=1, keepdims=True)) ** 2).sum(axis=1)
    some = np.corrcoef(markers.standardised(rows)[:, :2000] + 1e-6 * (np.arange(min(count, 2000)) == 0))
    # A match must be too rare for any sample to have one by chance, and linked markers say less than their number.
    evidence = -np.log(alike) / max(np.sum(some**2) / len(rows) - len(rows) / min(count, 2000), 1)
    owners, by_sample = np.arange(count), np.ascontiguousarray(calls.T)
    for _ in range(0 if markers.polygenic or evidence.sum() < math.log(count) else _ROUNDS):
        order, keys = random.permutation(len(rows)), np.zeros(count, np.int64)
        for row in order[: np.searchsorted(np.cumsum(-np.log(alike[order])), math.log(count) + 3) + 1]:
            keys = keys * 5 + calls[row]
        codes = pd.factorize(keys)[0]
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))[codes]
        at = np.flatnonzero(owners[firsts] != owners)
        one, other = by_sample[at], by_sample[firsts[at]]
        typed = (one < 3) & (other < 3)
        close = ((one != other) & typed).sum(axis=1) <= _MOST_ERRORS * (typed @ (1 - alike))
        at = at[close & (typed @ evidence > math.log(count))]
        ends = np.sort([owners[at], owners[firsts[at]]], axis=0)
        owners[ends[1]] = ends[0]
        while (owners[owners] != owners).any():
            owners = owners[owners]
    return owners


def design_effect(scores: np.ndarray, owners: np.ndarray) -> float:
    """How many times more a sum of the samples' scores varies than if those of one genome were independent."""
    shared = np.bincount(owners, scores) ** 2 - np.bincount(owners, scores**2)
    # This is the variance of that sum if they are independent.
    chance = 2 * (np.bincount(owners, scores**2) ** 2 - np.bincount(owners, scores**4)).sum()
    return 1 + float(shared.sum() / (scores @ scores)) if shared.sum() > _CLEAR * math.sqrt(max(chance, 0)) else 1.0
