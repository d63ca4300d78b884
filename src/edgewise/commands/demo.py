"""The commands that run the plugins' demos: to show a method on data with a known answer, or to compile it ahead."""

import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from edgewise.contract.hooks import Demo
from edgewise.contract.reading import Reading
from edgewise.contract.registry import registry
from edgewise.errors import EdgewiseError, counted, unknown
from edgewise.runs.views import asserted_edges

_MAIN = "causal"
_VCF = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b\n1 1 rs1 A G . . . GT:DS 0/1:0.9 1/1:2\n"


def demo(workspace: Any, method: str = _MAIN, *, folder: str = "edgewise-demo") -> str:
    """Write a simulated study with a known answer, score it, and count the true and false edges.

    The run is named demo-METHOD, or demo for causal. The files and a report stay in the folder, to try other options.

    Parameters
    ----------
    method
        causal, coexpression, similarity (or any of its indices), delta, delta-fitness, delta-dose, priors, epistasis,
        gxe or epistasis-model.
    folder
        Where to write the generated files, the true edges and the report.

    Returns
    -------
    str
        The commands that were run, and what they gave.

    Examples
    --------
    >>> import edgewise as ew
    >>> "demo-similarity: kept" in ew.demo("similarity")
    True
    """
    demos = registry().demos()
    if method not in demos:
        raise unknown("demo named", method, demos)
    study, name = demos[method](), "demo" if method == _MAIN else f"demo-{method}"
    _written({"truth": pd.DataFrame(sorted(study.truth), columns=["source", "target"])}, Path(folder), name)
    files = _written(study.inputs, Path(folder), name)
    # An earlier demo may be replaced, but not a user's run that happens to have the name.
    read = (one.name for run in workspace[name].lineage() for one in run.record.datasets) if name in workspace else ()
    earlier = any(file.startswith(f"{name}_") for file in read)
    run = workspace.score(study.scorer, **files, **study.options, name=name, replace=earlier)

    pair = tuple if run.directed else frozenset
    ends = run.with_ids(asserted_edges(run, ["source", "target"])).to_pandas()
    found, truth = set(map(pair, ends.itertuples(index=False))), set(map(pair, study.truth))
    lines = [
        study.description,
        f"\n$ {shlex.join([*run.record.command, '--name', name])}\n{run!r}",
        f"\nOf the {len(found)} edges found, {len(found & truth)} are true and {len(found - truth)} false. "
        f"The study has {len(truth)} true edges.",
    ]
    if workspace.path is not None:
        pattern = f"(a)-[r {{run: '{name}'}}]{'->' if run.directed else '-'}(b)"
        cypher = f"MATCH {pattern} RETURN a.id AS node, count(b) AS edges ORDER BY edges DESC, node LIMIT 5"
        answer = workspace.query(cypher, run=[name]).to_string(index=False)
        lines.append(f'\n$ edgewise query "{cypher}"\n{answer}')
    page = Path(folder, f"{name}_report.html")
    workspace.report(run, page)
    lines.append(f"\n$ {shlex.join(['edgewise', 'report', name, str(page)])}")
    return "\n".join([*lines, f"Open {page} in a browser to explore the network."])


def _written(tables: Mapping[str, Any], folder: Path, name: str) -> dict[str, Path]:
    folder.mkdir(parents=True, exist_ok=True)
    files = {role: folder / f"{name}_{role}.tsv" for role in tables}
    for role, table in tables.items():
        table.round(3).to_csv(files[role], sep="\t", index=table.index.name is not None)
    return files


def compile_(workspace: Any, *scorers: str) -> str:
    """Compile the kernels that usual jobs need, for an image or a cluster whose jobs should start at once.

    The machine code is cached for this model of processor. Nothing is written to the workspace.

    Parameters
    ----------
    scorers
        Only these scorers (default: all).

    Returns
    -------
    str
        The scorers that were run.

    Examples
    --------
    >>> import edgewise as ew
    >>> ew.compile("delta-fitness")
    'Compiled the kernels of 1 scorer: delta-fitness.'
    """
    from edgewise.inputs.genotypes.vcf import read_vcf

    # Numba compiles a kernel for the types that it meets, so each method is run on its demo's data.
    jobs: dict[str, list[tuple[Demo, Any]]] = {}
    studies = (make() for make in dict.fromkeys(registry().demos().values()))
    for study in {one.scorer: one for one in studies}.values():
        for variation in ({}, *study.variations):
            jobs.setdefault(variation.get("scorer", study.scorer), []).append((study, variation))
    for name in set(scorers) - set(jobs):
        raise unknown("scorer with a demo named", name, jobs)
    with TemporaryDirectory() as folder:
        for name in scorers or jobs:
            workspace.progress.say(f"Compiling {name}.")
            for at, job in enumerate(jobs[name]):
                _rehearse(type(workspace)(Path(folder, f"{name}-{at}"), threads=workspace.threads), name, *job)
        for dosages in () if scorers else (False, True):
            (vcf := Path(folder, "calls.vcf")).write_text(_VCF.replace(" ", "\t"))
            read_vcf(vcf, Reading(dosages=dosages))
    return f"Compiled the kernels of {counted(len(scorers or jobs), 'scorer')}: {', '.join(scorers or jobs)}."


def _rehearse(scratch: Any, name: str, study: Demo, variation: Any) -> None:
    """From files and from memory, with each kind of selection, and then the commands that read all of a run."""
    scorer = registry().scorer(name)
    known = {*(one.name for one in scorer.inputs), *scorer.parameters.model_fields}
    given = {key: value for key, value in {**study.inputs, **study.options, **variation}.items() if key in known}
    tables = {role: table for role, table in given.items() if isinstance(table, pd.DataFrame)}
    files = given | _written(tables, scratch.path / "files", name)
    scratch.score(name, **given, all=True)
    run = scratch.score(name, **files, top=2)
    if run.record.edges.correction:
        run = scratch.score(name, **files, fdr=0.05)
    with suppress(EdgewiseError):  # Not every run has modules.
        scratch.evaluate(run, truth=pd.DataFrame(list(study.truth), columns=["source", "target"]))
        scratch.modules(run)
