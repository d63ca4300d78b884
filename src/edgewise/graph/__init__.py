"""The runs as one property graph, for Cypher."""
