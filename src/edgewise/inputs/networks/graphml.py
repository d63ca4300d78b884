"""Reading GraphML, as Cytoscape, Gephi, igraph, yEd and NetworkX write it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.parsers import expat

from edgewise.contract.reading import Reading
from edgewise.data.numbers import MISSING
from edgewise.data.table import Table
from edgewise.errors import EdgewiseError
from edgewise.inputs.networks.graph_file import cells_by_name, edge_table
from edgewise.inputs.text.files import opened

Attributes = dict[str, Any]

_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_TYPES: dict[str, Callable[[str], Any]] = {"int": int, "long": int, "float": float, "double": float}
_TYPES["boolean"] = lambda text: _TRUTHS[text.strip().lower()]


def read_graphml(path: Path, reading: Reading) -> Table:
    document = _Document(path)
    with opened(path, "GraphML", expat.ExpatError, LookupError, ValueError) as file:
        document.parser.ParseFile(file)
    # Some programs leave out the nodes that have no attributes.
    nodes = dict.fromkeys(document.sources + document.targets, document.defaults["node"]) | document.nodes
    directions, attributes = document.directions, cells_by_name(document.edges)
    label = _naming_attribute(nodes)
    names = {key: node.get(label or "", "").strip() or key for key, node in nodes.items()}
    typed = {key["attr.name"] for key in document.keys.values() if "attr.type" in key and key["for"] in ("edge", "all")}
    if mixed := len(set(directions)) > 1:
        attributes["directed"] = directions
    table = edge_table(
        path,
        reading,
        names=names,
        ends=(document.sources, document.targets),
        attributes=attributes,
        node_attributes=dict.fromkeys(name for node in nodes.values() for name in node if name != label),
        untyped=attributes.keys() - typed - {"directed"},
    )
    table.facts["directed"] = any(directions)
    if label and any(key != name for key, name in names.items()):
        table.note(f"the nodes are only numbered, so their attribute {label!r} gives the ids")
    elif not label and any(node.get("label") for node in nodes.values()) and "n0" in names:
        table.note("some nodes share a label, so their numbers (n0, n1, ...) are the ids")
    if mixed:
        table.note_count("the column 'directed' marks", directions.count(False), "undirected edge", "among the others")
    return table


def _naming_attribute(nodes: dict[str, Attributes]) -> str | None:
    """The attribute that names the nodes, if their ids are only a program's numbering (and not, say, Entrez ids)."""
    present = {name for node in nodes.values() for name in node}
    in_sequence = any(set(nodes) == {str(first + index) for index in range(len(nodes))} for first in (0, 1))
    if present & {"SUID", "shared name"}:  # Cytoscape's own numbers mean nothing outside it
        return next((name for name in ("name", "shared name") if name in present), None)
    if in_sequence or all(re.fullmatch(r"n\d+(::n\d+)*", key) for key in nodes):
        for name in ("name", "label", "Label"):
            values = [node[name] for node in nodes.values() if node.get(name)]
            # A label that nodes share is a class, and no name.
            if values and (len(set(values)) == len(values) or (name == "name" and not in_sequence)):
                return name
    return None


class _Document:
    """Collects nodes and edges as the parser meets them, without building a tree."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.nodes: dict[str, Attributes] = {}
        self.edges: list[Attributes] = []
        self.sources: list[str] = []
        self.targets: list[str] = []
        self.directions: list[bool] = []
        self.keys: dict[str, Attributes] = {}
        self.defaults: dict[str, Attributes] = {"node": {}, "edge": {}}
        self._key: Attributes = {}
        """The declaration of the <data> or <default> that is being read."""
        self._graphs: list[bool] = []
        self._graph_seen = False
        self._owners: list[Attributes] = [{}]
        self._text: list[str] = []
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = self._text.append
        self.parser.EntityDeclHandler = self._refuse_entity

    def _error(self, problem: str) -> EdgewiseError:
        return EdgewiseError(f"{self.path}, line {self.parser.CurrentLineNumber}: {problem}")

    def _refuse_entity(self, *declaration: object) -> None:
        raise self._error("GraphML has no use for XML entities, and they are not expanded. Remove the declaration.")

    def _start(self, tag: str, given: Attributes) -> None:
        tag = tag.rpartition(":")[2]
        if tag in ("data", "default", "NodeLabel"):
            self._text.clear()
        try:
            if tag == "data":
                if given["key"] not in self.keys:
                    raise self._error(f"no <key> declares the attribute {given['key']!r}. Declare it above the graph.")
                self._key = self.keys[given["key"]]
            elif tag == "edge":
                self.sources.append(given["source"])
                self.targets.append(given["target"])
                stated = given.get("directed")
                self.directions.append(self._graphs[-1] if stated is None else stated in ("true", "1"))
                self.edges.append(dict(self.defaults["edge"]))
                self._owners.append(self.edges[-1])
            elif tag == "node":
                self._owners.append(self.nodes.setdefault(given["id"], dict(self.defaults["node"])))
            elif tag == "key":
                self._key = self.keys[given["id"]] = {"attr.name": given["id"], "for": "all"} | given
            elif tag == "graph":
                if self._graph_seen and not self._graphs:
                    raise self._error("a second graph begins. Save each graph in a file of its own.")
                self._graph_seen = True
                self._graphs.append(given.get("edgedefault") != "undirected")
                self._owners.append({})
            elif tag == "hyperedge":
                raise self._error("a hyperedge joins more than two nodes. Replace it by ordinary edges.")
        except KeyError as error:
            raise self._error(f"<{tag}> lacks its attribute {error}. Add it.") from None
        except IndexError:
            raise self._error("an edge stands outside any <graph>. Move it into one.") from None

    def _end(self, tag: str) -> None:
        tag = tag.rpartition(":")[2]
        if tag == "data":
            self._store(self._owners[-1], typed=bool(self.edges) and self._owners[-1] is self.edges[-1])
        elif tag in ("edge", "node", "graph"):
            self._owners.pop()
            if tag == "graph":
                self._graphs.pop()
        elif tag == "NodeLabel" and (label := "".join(self._text).strip()):  # yEd's
            self._owners[-1].setdefault("label", label)
        elif tag == "default":
            for owner, defaults in self.defaults.items():
                if self._key.get("for") in (owner, "all"):
                    self._store(defaults, typed=owner == "edge")

    def _store(self, owner: Attributes, typed: bool) -> None:
        """The type is the key's, not the name's: NetworkX declares a name once for each type that its values have."""
        name, kind, text = self._key["attr.name"], self._key.get("attr.type", "").lower(), "".join(self._text)
        if "yfiles.type" in self._key:
            return
        try:
            if typed and kind in _TYPES:
                owner[name] = None if text.strip() in MISSING else _TYPES[kind](text)
            else:
                owner[name] = text
        except (KeyError, ValueError):
            raise self._error(
                f"{text[:60]!r} is not of the type {kind} that the attribute {name!r} declares. Correct the value, or "
                "its key's attr.type."
            ) from None
