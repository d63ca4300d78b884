"""What the embedded graph refuses, because KGLite would not answer it as Neo4j does."""

from edgewise.graph.cypher import Query


def check_subset(query: Query) -> None:
    pass
