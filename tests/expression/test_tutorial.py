import re

from tests.support import ROOT, shared


def test_the_single_cell_tutorial_runs(tmp_path, monkeypatch):
    (tmp_path / "counts.h5ad").symlink_to(shared("data/pbmc/counts.h5ad"))
    monkeypatch.chdir(tmp_path)
    page, names = (ROOT / "docs/tutorials/single-cell.md").read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
    module = names["members"]["module"]
    assert module[["RPL13", "RPS6", "RPS14"]].nunique() == module[["ISG15", "IFI6", "IFIT1"]].nunique() == 1
    assert module["CD3D"] != module["LYZ"] != module["ISG15"]
    assert {"RPL13", "ISG15"} <= set(module.groupby(module).head(1).index)
    assert 0 < 10 * len(names["direct"]) < len(names["run"])
    assert len(names["chosen"]) and len(names["rewired"])
    assert names["cells"].varp["coexpression"].nnz == 2 * len(names["run"])
