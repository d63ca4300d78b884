import json
import re
from contextlib import suppress

import edgewise as ew
from tests.support import ROOT

PAGE = (ROOT / "docs/cookbook.md").read_text()
RECIPES = re.findall(r"```cypher\n(.*?)```\n\n((?:\|[^\n]*\n)+)", PAGE, re.DOTALL)


def cell(text):
    with suppress(ValueError):
        return json.loads(text)
    return text


def test_each_recipe_gives_the_table_shown(either, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    workspace = ew.Workspace("cookbook", neo4j=either.neo4j)
    if workspace.neo4j:
        workspace.push()
    assert len(RECIPES) == PAGE.count("```cypher") >= 15
    for cypher, table in RECIPES:
        header, _, *rows = ([cell(text.strip()) for text in line.strip("|").split("|")] for line in table.splitlines())
        answer = workspace.query(cypher, gene="MYC")
        assert [list(answer.columns), *answer.to_numpy(object).tolist()] == [header, *rows], cypher
