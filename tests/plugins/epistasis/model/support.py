"""Reference files and small simulations for the tests of joint models."""

import numpy as np
import pandas as pd

import edgewise as ew
from edgewise_epistasis.model.fits.likelihood import Response, solve
from edgewise_epistasis.model.fits.problem import GXG, MAIN, Problem, Products
from edgewise_epistasis.study.families import Family
from tests.support import shared


def reference(name):
    return pd.read_csv(shared(f"reference/epistasis/{name}"), sep="\t")


def sim(genotypes="sim.bed", **options):
    files = {"genotypes": genotypes, "traits": "sim.pheno", "covariates": "sim.covar"}
    return {role: shared(f"reference/epistasis/{name}") for role, name in files.items()} | options


def fit(**options):
    return ew.score("epistasis-model", **options)


def edges_of(run):
    return {frozenset(pair) for pair in run.to_pandas()[["source", "target"]].to_numpy()}


def response(y, family="gaussian", link=None):
    return Response(np.asarray(y, float), Family.of(family, link), np.zeros(len(y)))


def sim_response(trait, family, link=None):
    return response(reference("sim.pheno")[trait] - (trait == "cc"), family, link)


def as_products(x):
    return Products(np.vstack([x, np.ones(x.shape[1])]), np.array([(row, len(x)) for row in range(len(x))]))


def problem_of(response, x, parents=None, fixed=None):
    """Each row of `x` is a term of its own."""
    size = len(x)
    parents = np.full((size, 2), -1) if parents is None else np.array(parents)
    fixed = np.ones((1, x.shape[1])) if fixed is None else fixed
    kind, ones = np.where(parents[:, 0] < 0, MAIN, GXG), np.ones(size)
    columns = as_products(np.ascontiguousarray(x, float)), np.arange(size), kind, parents, size * ones, ones, ones, ones
    return Problem(response, fixed, solve(response, fixed), *columns, np.zeros((size, 0)), kind < 0)


def cohort(samples=400, markers=12, seed=0):
    """Genotypes, the same centred, and a generator for the trait."""
    random = np.random.default_rng(seed)
    calls = random.binomial(2, random.uniform(0.25, 0.5, markers), (samples, markers))
    genotypes = pd.DataFrame(calls, [f"id{row}" for row in range(samples)], [f"m{one}" for one in range(markers)])
    return genotypes, genotypes - genotypes.mean(), random
