"""The plots of any run, and the commands around them."""

import inspect
import pkgutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics

import edgewise as ew
from edgewise.contract.registry import registry
from edgewise.plugin import Plot
from edgewise.plugin.drawing import points
from tests.output import studies
from tests.support import Lookup, lookup_matrix


def drawn(run, kind, **options):
    axes = Figure().add_subplot()
    assert run.plot(kind, axes, **options) is axes
    assert axes.get_label().endswith(".")
    assert not axes.axison or (axes.get_xlabel() and axes.get_ylabel())
    return axes


@pytest.fixture
def table():
    return lookup_matrix(np.random.default_rng(0).random((30, 30)))


def test_scores_counts_the_kept_edges_or_all_pairs(table):
    run, values = ew.score(Lookup(), table=table, min_score=0.5), table.to_numpy()[~np.eye(30, dtype=bool)]
    for options, expected in (({}, values[values >= 0.5]), ({"all_pairs": True}, values)):
        heights, edges, _ = drawn(run, "scores", **options).patches[0].get_data()
        assert list(heights) == list(np.histogram(expected, edges)[0])
        assert heights.sum() == len(expected)


def test_degrees_are_those_of_networkx(table):
    run = ew.score(Lookup(), table=table, min_score=0.5)
    graph = run.to_networkx()
    for line, degrees in zip(drawn(run, "degrees").lines, (graph.out_degree, graph.in_degree), strict=True):
        assert all(nodes == sum(one >= degree for _, one in degrees) for degree, nodes in line.get_xydata())


def test_degrees_of_a_test_that_kept_everything_count_its_discoveries():
    values = np.full((10, 10), 0.5)
    values[0, 1:4] = 1 - 1e-9
    axes = drawn(ew.score(Lookup(), table=lookup_matrix(values), layout="triangle", correction="bh"), "degrees")
    assert {round(bar.get_center()[0]): bar.get_height() for bar in axes.patches} == {1: 3, 3: 1}


def test_a_neighbourhood_names_the_best_neighbours(table):
    run, centre = ew.score(Lookup(), table=table, layout="triangle"), table.index[0]
    names = [text.get_text() for text in drawn(run, "neighbourhood", node=centre, top=5).texts]
    assert names == [centre, *table.iloc[0, 1:].nlargest(5).index]
    two_steps = drawn(run, "neighbourhood", node=centre, top=3, hops=2).texts
    assert {text.get_text() for text in two_steps} == set(
        ew.neighbours(centre, run=[run], top=3, hops=2)[["source", "target"]].to_numpy().ravel()
    )
    assert len({text.get_position() for text in two_steps}) == len(two_steps)


@pytest.mark.parametrize("given", [False, True])
def test_the_heatmap_groups_modules_and_shows_pairs_that_were_not_kept(given):
    run = studies.similarity()
    axes = drawn(run, "heatmap", **({"modules": ew.modules(run, count=3)} if given else {"count": 3}))
    order = [label.get_text() for label in axes.get_yticklabels()]
    assert np.count_nonzero(np.diff([int(name[1:]) % 3 for name in order])) == 2
    partners = run.parents[0][1].to_pandas().groupby("source")["target"].agg(set)[order]
    np.testing.assert_allclose(
        axes.images[0].get_array(), [[len(a & b) / len(a | b) for a in partners] for b in partners]
    )
    assert sorted(text.get_text() for text in axes.texts) == ["1", "2", "3"]


def test_curves_and_densities_match_the_pairs(table):
    run = ew.score(Lookup(), table=table, layout="triangle", top=2)
    first, second = np.triu_indices(30, 1)
    scores = table.to_numpy()[first, second]
    true = np.random.default_rng(1).random(len(scores)) < scores**2
    truth = pd.DataFrame({"gene1": table.index[first[true]], "gene2": table.index[second[true]]})
    x, y = drawn(run, "roc", truth=truth).lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(metrics.roc_auc_score(true, scores))
    x, y = drawn(run, "precision-recall", truth=truth).lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(metrics.average_precision_score(true, scores))
    medians = [line.get_xdata()[0] for line in drawn(run, "densities", other=truth).lines]
    assert medians == pytest.approx([np.median(scores[true]), np.median(scores[~true])])


def test_thinned_points_keep_every_outlier():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    x[7], y[7] = 40, -40
    points(axes := Figure().add_subplot(), x, y)
    assert len(axes.lines[0].get_xdata()) < 20_000
    assert [40, -40] in axes.lines[0].get_xydata().tolist()


def test_the_command_writes_each_format_and_keeps_names_as_text(cli, write, tmp_path):
    names = ["$\\nonsense{$", "<b>&x</b>", "_hidden"]
    write("net.tsv", "source\ttarget\tscore\n" + "".join(f"hub\t{name}\t0.5\n" for name in names))
    for suffix, start in (("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")):
        said = cli("plot", "neighbourhood", "net.tsv", f"a.{suffix}", "--node", "hub", "--param", "hops=2", "--dpi", 60)
        assert "3 edges within 2 steps of hub" in said.out
        assert (tmp_path / f"a.{suffix}").read_bytes().startswith(start)
    assert set(names) <= {one.text for one in ElementTree.parse(tmp_path / "a.svg").iter()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("score net a.png", "Did you mean 'scores'"),
        ("scores net a.jpg", ".png, .svg or .pdf"),
        ("scores net nowhere/a.png", "does not exist"),
        ("qq net a.png", "is for runs of epistasis, gxe"),
        ("roc net a.png", "needs --truth"),
        ("scores net a.png --node A", "no option of the plot scores named 'node'"),
        ("scores net a.png --param column", "KEY=VALUE"),
        ("heatmap net a.png --param top=0", "greater than 0"),
        ("heatmap net a.png --modules net", "holds no modules"),
        ("neighbourhood net a.png --node Z", "no node 'Z'"),
        ("scores net a.png --width 900", "--width"),
    ],
)
def test_a_slip_is_explained_and_writes_nothing(cli, workspace, tmp_path, words, message):
    workspace.import_(pd.DataFrame({"source": ["A"], "target": ["B"], "score": [0.5]}), name="net")
    assert message in cli("plot", *words.split(), status=2).err
    assert not list(tmp_path.glob("a.*"))


def test_a_plugin_adds_a_plot(table, monkeypatch, tmp_path):
    def size(run, axes, *, factor: int = 1):
        axes.bar(0, factor * len(run))
        return "Its size."

    def broken(run, axes):
        raise KeyError("a bug")

    for function in (size, broken):
        monkeypatch.setitem(registry().plots, function.__name__, Plot(function.__name__, function, "", ("lookup",)))
    run = ew.score(Lookup(), table=table, top=1)
    assert run.plot("size", Figure().add_subplot(), factor="2").patches[0].get_height() == 60
    assert list(ew.plots(run)["plot"][:3]) == ["size", "broken", "scores"]
    ew.report(run, tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "Its size." in page
    assert "broken: it failed (KeyError)" in page


def test_without_axes_it_makes_a_figure(table):
    from matplotlib import pyplot

    pyplot.close("all")  # Other tests in this process may have left figures open.
    run = ew.score(Lookup(), table=table, top=1)
    with pytest.raises(ew.EdgewiseError):
        run.plot("scores", column="absent")
    axes = run.plot("scores")
    assert pyplot.get_fignums() == [axes.figure.number]
    pyplot.close(axes.figure)


def test_the_list_of_plots_has_their_options_and_loads_no_kernel_or_figure():
    script = "import sys, edgewise; edgewise.plots(); print(*{'numba', 'matplotlib'} & set(sys.modules))"
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()
    for name, options in ew.plots().set_index("plot")["options"].items():
        function = pkgutil.resolve_name(registry().plots[name].function)
        assert options == ", ".join(list(inspect.signature(function).parameters)[2:])
