"""Genotypes at two bits: reading parts of them, and what a workspace stores."""

import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import edgewise
from edgewise.data import genotype_rows
from edgewise.data.dataset import Provenance
from edgewise.data.genotypes import Genotypes
from edgewise.plugin import Edges, GenotypesInput, IdsInput, Matrix, Plan, Scorer, Scores, Triangle
from tests.inputs.genotype_files import random_calls, read, write_bed


def used(genotypes, inputs, parameters):
    return genotypes.positions(inputs.ids("markers")) if "markers" in inputs else None


class Products(Scorer):
    """The sum of the products of two markers' counts."""

    name = "products"
    inputs = (GenotypesInput("genotypes", "Calls.", used=used), IdsInput("markers", "Some.", required=False))

    def prepare(self, inputs, parameters, context):
        genotypes = inputs.matrix("genotypes")
        return Plan(np.nan_to_num(genotypes.dense()), Triangle(genotypes.variables), Edges("LIKE", False, "product"))

    def score(self, counts, block):
        return Scores(counts[block.rows] @ counts[block.columns].T)


def held(values, chunk=4):
    blocks = [genotype_rows.encode(values[at : at + chunk]) for at in range(0, len(values), chunk)]
    ids = [[f"v{row}" for row in range(at, min(at + chunk, len(values)))] for at in range(0, len(values), chunk)]
    samples = [f"s{at}" for at in range(values.shape[1])]
    rows = genotype_rows.collect(blocks, len(samples))
    return Genotypes(Provenance("x"), rows, samples, pa.table({"id": pa.chunked_array(ids)}))


@pytest.fixture(params=["in memory", "in a file"])
def anywhere(request, monkeypatch):
    if request.param == "in a file":
        monkeypatch.setattr(genotype_rows, "_MOST_BYTES_IN_MEMORY", 8)
        monkeypatch.setattr(genotype_rows, "_CALLS_AT_A_TIME", 30)


@pytest.mark.parametrize(("samples", "dosages"), [(1, False), (8, False), (11, False), (11, True)])
def test_any_part_equals_numpys_indexing(anywhere, tmp_path, samples, dosages):
    values, rng = random_calls(23, samples), np.random.default_rng(1)
    values[13] /= 8 if dosages else 1
    original = held(values)
    original.save(tmp_path)
    for genotypes in (original, Genotypes.load(tmp_path, "x"), pickle.loads(pickle.dumps(original))):
        assert genotypes.hard_calls != dosages and genotypes.digest() == held(values, chunk=7).digest()
        for rows in (slice(None), slice(3, 20, 2), [], [22, 0, 0, 1, -2], rng.random(23) < 0.5, 13):
            columns = rng.integers(samples, size=5)
            expected = values[rows][..., columns]
            assert_array_equal(genotypes.dense(rows), values[rows])
            assert_array_equal(genotypes.floats(rows, [f"s{at}" for at in columns]), expected)
            assert_array_equal(genotypes.calls(rows, columns), np.nan_to_num(np.rint(expected), nan=-127))
            assert genotypes.names(rows) == [f"v{row}" for row in np.atleast_1d(np.arange(23)[rows])]
        assert genotypes.positions(["v22", "none", "v3", "v22"]).tolist() == [22, -1, 3, 22]
        assert_array_equal(genotypes.take([20, 2]).dense(), values[[20, 2]])
    with pytest.raises(IndexError):
        original.dense([23])
    with pytest.raises(IndexError):
        original.dense(samples=["stranger"])


def test_threads_can_share_a_file(anywhere):
    values = random_calls(200, 50)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(held(values).dense, list(range(200)) * 3)), np.tile(values, (3, 1)))


def test_every_change_changes_the_digest():
    values = random_calls(9, 5)
    other = values.copy()
    other[8, 4] = (np.nan_to_num(other[8, 4]) + 1) % 3
    renamed = held(values)
    renamed.ids = pa.chunked_array([["v0v", "1", *renamed.names(slice(2, None))]])
    assert len({held(values).digest(), held(other).digest(), renamed.digest()}) == 3


def test_replacing_a_field_gives_a_plain_matrix():
    genotypes = held(values := random_calls(3, 5))
    assert_array_equal(replace(genotypes, values=genotypes.values[:1], variables=["v0"]).dense(), values[:1])


def test_only_the_markers_used_are_read_and_stored(tmp_path):
    calls = np.tile(random_calls(40, 4000), (50, 1))
    bed, workspace = write_bed(tmp_path / "x", calls), edgewise.Workspace(tmp_path / "workspace")
    workspace.score(Products(), genotypes=bed, markers=["v1_0", "v1_1"])
    tracemalloc.start()
    run = workspace.score(Products(), genotypes=bed, markers=["v1_1999", "v1_7", "unknown"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < calls.size / 2
    assert run.to_pandas()["score"].tolist() == [np.nansum(calls[7] * calls[1999])]
    assert [file.stat().st_size for file in workspace.path.glob("inputs/*/counts.bin")] == [2000, 2000]
    bed.unlink()
    stored = workspace[run.name].dataset("genotypes")
    assert (stored.variables, stored.facts["variants_in_file"]) == (["v1_7", "v1_1999"], 2000)
    assert_array_equal(stored.dense(), calls[[7, 1999]])


def test_a_run_in_memory_outlives_its_file(anywhere, tmp_path):
    calls = random_calls(5, 9)
    run = edgewise.Workspace(None).score(Products(), genotypes=write_bed(tmp_path / "x", calls))
    write_bed(tmp_path / "x", random_calls(5, 9, seed=1))
    assert_array_equal(run.dataset("genotypes").dense(), calls)


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: bytes([data[0] ^ 1]) + data[1:]])
def test_damaged_calls_are_noticed(tmp_path, damage):
    workspace = edgewise.Workspace(tmp_path)
    run = workspace.score(Products(), genotypes=pd.DataFrame(random_calls(9, 4)))
    [file] = tmp_path.glob("inputs/*/counts.bin")
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(edgewise.EdgewiseError, match="is damaged"):
        run.dataset("genotypes")


@pytest.mark.parametrize("stored", [False, True])
def test_a_genome_measures_only_the_variants_that_were_tested(tmp_path, monkeypatch, stored):
    class FirstTwo(Products):
        """The same, for two markers."""

        def prepare(self, inputs, parameters, context):
            return super().prepare(type(inputs)(genotypes=inputs["genotypes"].take([0, 1])), parameters, context)

    bed = write_bed(tmp_path / "x", random_calls(4, 9))
    run = edgewise.Workspace(tmp_path / "workspace" if stored else None).score(FirstTwo(), genotypes=bed)
    assert run._contents.measures(run.record.datasets[0]) == read(bed).variables
    monkeypatch.setattr("edgewise.data.genotypes._MOST_MEASURED", 3)
    assert run._contents.measures(run.record.datasets[0]) == ["v1_0", "v1_1"]


def test_a_matrix_of_format_1_is_read_as_today():
    def upgraded(values, **fields):
        matrix = Matrix(origin="x", values=np.array([values]), variables=["v"], samples=list("abc"), **fields)
        return GenotypesInput.upgraded(matrix)

    assert_array_equal(upgraded([2.0, 0, 1], levels={"v": ["AG", "GG", "NN"]}).dense(), [[np.nan, 1, 2]])
    assert_array_equal(upgraded([-1.0, 0, 1]).dense(), [[0, 1, 2]])
    about = pa.table({"chromosome": ["23"], "position": [5]})
    for facts, name in (({"families": list("fff")}, "X"), ({}, "23")):
        assert upgraded(np.int8([0, 1, 2]), annotations=about, facts=facts).annotations[0].to_pylist() == [name]
