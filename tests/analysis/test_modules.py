import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.cluster import hierarchy

import edgewise as ew
from tests.support import shared


def groups(labels):
    return {frozenset(part.index) for _, part in pd.Series(labels).groupby(pd.Series(labels))}


def module_of(run):
    return run.to_pandas().set_index("source").module


def planted(count, size, seed=0):
    group = np.arange(count * size) % count
    own = group[:, None] == np.arange(100 * count) % count
    sets = np.random.default_rng(seed).random(own.shape) < np.where(own, 0.4, 0.02)
    ids = [f"g{index:03}" for index in range(len(group))]
    return pd.DataFrame(sets, ids), dict(zip(ids, group, strict=True))


def test_average_linkage_is_rs_hclust():
    expected = pd.read_csv(shared("reference/similarity/yeast60_modules.tsv"), sep="\t", index_col=0).module
    run = ew.score("csi", network=shared("reference/similarity/yeast60_edges.tsv.gz"), top=1)
    assert groups(module_of(ew.modules(run, count=6))) == groups(expected)


@pytest.mark.parametrize("linkage", ["average", "complete", "ward"])
def test_rows_are_clustered_with_their_diagonal(linkage):
    values = np.random.default_rng(0).normal(size=(40, 8))
    expected = hierarchy.fcluster(hierarchy.linkage(np.corrcoef(values), linkage), 7, "maxclust")
    found = module_of(ew.modules(ew.score("pcc", profiles=values), count=7, linkage=linkage))
    assert groups(found) == groups({str(node): label for node, label in enumerate(expected)})


@pytest.mark.parametrize(
    ("index", "count", "size"),
    [("csi", 2, 30), ("csi", 20, 4), ("jaccard", 4, 15), ("jaccard", 20, 4), ("hypergeometric", 2, 30)],
)
def test_planted_modules_are_found_with_no_options(index, count, size):
    profiles, truth = planted(count, size)
    assert groups(module_of(ew.modules(ew.score(index, profiles=profiles)))) == groups(truth)


@pytest.mark.parametrize("network", ["binding", "expression"])
def test_yeastract_has_no_giant_module(network):
    sizes = module_of(ew.modules(ew.score("csi", network=shared(f"data/yeastract/{network}.tsv.gz")))).value_counts()
    assert sizes.max() <= sizes.sum() / 3
    assert (sizes == 1).sum() < sizes.sum() / 10


def test_hpo_keeps_disease_families_together_and_apart():
    module = module_of(ew.modules(ew.score("csi", network=shared("data/hpo/gene_phenotype.tsv.gz"), top=1)))
    families = [module[module.index.str.startswith(name)].value_counts() for name in ("BBS", "FANC", "PEX")]
    assert [family.tolist() for family in families] == [[8], [10], [13, 1]]
    assert len({family.index[0] for family in families}) == 3


@pytest.mark.parametrize("options", [{}, {"threshold": 0.2}, {"method": "leiden"}, {"threshold": 0.15, "seed": 1}])
def test_what_a_run_kept_and_the_order_of_its_rows_change_nothing(options):
    profiles = planted(5, 12)[0].iloc[:, ::4]
    expected = module_of(ew.modules(ew.score("jaccard", profiles=profiles), **options))
    assert 1 < expected.nunique() < len(expected)
    thin = ew.score("jaccard", profiles=profiles[::-1], top=1)
    pd.testing.assert_series_equal(module_of(ew.modules(thin, **options)), expected)


def test_components_are_networkxs_and_numbered_by_size_then_id():
    graph = nx.gnp_random_graph(60, 0.025, seed=2)
    expected = sorted((sorted(map(str, part)) for part in nx.connected_components(graph)), key=lambda p: (-len(p), p))
    found = module_of(ew.modules(graph, method="components"))
    assert [list(part.index) for _, part in found.groupby(found)] == expected
    assert len(ew.modules(graph, method="components", min_size=3)) == sum(len(p) for p in expected if len(p) >= 3)


def test_leiden_is_the_default_for_a_network_and_follows_its_seed():
    cliques = nx.ring_of_cliques(6, 5)
    assert groups(module_of(ew.modules(cliques))) == groups({str(node): node // 5 for node in cliques})
    noise = nx.gnp_random_graph(150, 0.05, seed=0)
    first, again, other = (groups(module_of(ew.modules(noise, seed=seed))) for seed in (1, 1, 2))
    assert first == again != other


def test_modules_are_written_and_queried(cli, workspace, tmp_path):
    workspace.score("csi", profiles=planted(3, 10)[0], name="csi")
    assert "3 modules; the largest holds 10" in cli("modules", "csi", "--name", "three", "--out", "three.tsv").out
    assert pd.read_csv(tmp_path / "three.tsv", sep="\t").module.value_counts().tolist() == [10, 10, 10]
    workspace.modules("csi", count=1)
    sizes = workspace.query(
        "MATCH (:Entity {id: 'g000'})-[:MEMBER_OF]->(m)<-[:MEMBER_OF]-(g) RETURN m.id, count(g) AS n"
    )
    assert sorted(sizes.n) == [9, 29]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "components"}, "Pass --threshold X"),
        ({"count": 3, "threshold": 0.5}, "do not belong to one method"),
        ({"count": 99}, "has only 8 nodes"),
        ({"min_size": 99}, "the largest module has 4 members"),
    ],
)
def test_mistakes_name_their_cure(options, message):
    with pytest.raises(ew.EdgewiseError, match=message):
        ew.modules(ew.score("jaccard", profiles=planted(2, 4)[0]), **options)


def test_enrichment_is_fishers_test_over_every_module_and_set(workspace, write):
    profiles, _ = planted(3, 10)
    run = ew.modules(ew.score("csi", profiles=profiles))
    module, ids = module_of(run), list(profiles.index)
    sets = {"first": [*ids[:24:3], ids[1], "stranger"], "mixed": ids[:7], "tiny": ids[:1]}
    text = "\r\n".join("\t".join([name, "", *genes, "", ""]) for name, genes in sets.items())
    found = workspace.enrich(run, write("sets.gmt", text.encode("utf-16")), fdr=1).set_index(["module", "gene_set"])
    tests = [(number, name) for number in (1, 2, 3) for name in ("first", "mixed")]
    tables = [pd.crosstab(module == number, module.index.isin(sets[name])) for number, name in tests]
    pvalues = [stats.fisher_exact(table, alternative="greater").pvalue for table in tables]
    expected = pd.DataFrame({"pvalue": pvalues, "qvalue": stats.false_discovery_control(pvalues)}, tests)
    assert len(found) == 5
    np.testing.assert_allclose(found[["pvalue", "qvalue"]], expected.loc[list(found.index)], rtol=1e-10)
    assert workspace.enrich(run, sets).genes.tolist() == [",".join(ids[:24:3])]
    members = pd.DataFrame([(f"Y{gene}", gene, name) for name in sets for gene in sets[name]])
    for given in (members.set_axis(["ORF", "name", "pathway"], axis=1), write("sets.txt", text)):
        assert workspace.enrich(run, given).equals(workspace.enrich(run, sets))
    with pytest.raises(ew.EdgewiseError, match="headed set, pathway or complex"):
        workspace.enrich(run, members)
    with pytest.raises(ew.EdgewiseError, match="line 1: a line of GMT"):
        workspace.enrich(run, write("spaces.gmt", "first na g000 g003"))
    with pytest.raises(ew.EdgewiseError, match="letter case"):
        workspace.enrich(run, {"first": [gene.upper() for gene in ids]})


@pytest.mark.parametrize("covered", [1, 0.3])
def test_genes_that_are_in_everything_enrich_nothing(covered):
    random, genes = np.random.default_rng(0), np.array([f"g{gene}" for gene in range(3000)])
    fame = random.lognormal(0, 1, 3000) if covered == 1 else np.where(np.arange(3000) < 3000 * covered, 1, 0.001)

    def draw(size):
        return list(random.choice(genes, size, replace=False, p=fame / fame.sum()))

    sets = {f"set{number}": draw(100) for number in range(40)}
    targets = {f"s{number}": draw(150) for number in range(25)} | {"broad": genes}
    targets["s0"] += sets["set0"][:40]
    run = ew.import_([(source, gene) for source in targets for gene in dict.fromkeys(targets[source])])
    assert len(ew.enrich(run, sets, textbook=True)) > 300
    assert ew.enrich(run, sets)[["source", "gene_set"]].to_numpy().tolist() == [["s0", "set0"]]


def test_a_set_that_every_source_regulates_keeps_fishers_p_value():
    random, genes = np.random.default_rng(0), [f"g{gene}" for gene in range(2000)]
    sets = {f"set{number}": list(random.choice(genes, 50, replace=False)) for number in range(40)}
    targets = {f"s{number}": {*random.choice(genes, 60), *sets["set0"][:20]} for number in range(25)} | {"all": genes}
    found = ew.enrich(ew.import_([(source, gene) for source in targets for gene in sorted(targets[source])]), sets)
    assert (found.gene_set == "set0").sum() == 25
    np.testing.assert_allclose(found.pvalue, stats.hypergeom.sf(found.shared - 1, 2000, 50, found.targets), rtol=1e-8)
