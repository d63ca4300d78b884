import pytest

import edgewise as ew


@pytest.fixture
def remote(workspace, neo4j_server):
    """The `workspace` fixture's runs, with a server as their graph."""
    return ew.Workspace(workspace.path, neo4j=neo4j_server.uri)


@pytest.fixture(params=["embedded", "neo4j"])
def either(request):
    return request.getfixturevalue("workspace" if request.param == "embedded" else "remote")
