"""Reading GraphML, as Cytoscape, Gephi, igraph, yEd and NetworkX write it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn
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
    # Some programs leave out the nodes that have no attributes.
    nodes = dict.fromkeys(document.sources + document.targets, document.defaults["node"]) | document.nodes
    directions, attributes = document.directions, cells_by_name(document.edges)
    label = _naming_attribute(nodes)
    names = {key: node.get(label or "", "").strip() or key for key, node in nodes.items()}
    typed = {key["attr.name"] for key in document.keys.values() if "attr.type" in key and key["for"] in ("edge", "all")}
    if mixed := len(set(directions)) > 1:
        attributes["directed"] = directions
    unread = dict.fromkeys(name for node in nodes.values() for name in node if name != label)
    ends, untyped = (document.sources, document.targets), attributes.keys() - typed - {"directed"}
    table = edge_table(path, reading, names, ends, attributes, unread, untyped)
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
        self.path, self.sources, self.targets, self.directions = path, list[str](), list[str](), list[bool]()
        self.keys, self.nodes, self.edges = dict[str, Attributes](), dict[str, Attributes](), list[Attributes]()
        self.defaults: dict[str, Attributes] = {"node": {}, "edge": {}}
        self._key: Attributes = {}
        """The declaration of the <data> or <default> that is being read."""
        self._open: list[tuple[Attributes, bool | None]] = [({}, None)]
        """The graphs, nodes and edges around this place, each with the direction of the edges within it."""
        self._graph_seen, self._text, self._parser = False, list[str](), expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler, self._parser.buffer_text = self._text.append, True
        self._parser.EntityDeclHandler = lambda *_: self._refuse("XML entities are not expanded. Remove this one.")
        with opened(path, "GraphML", expat.ExpatError, LookupError, ValueError) as file:
            self._parser.ParseFile(file)

    def _refuse(self, problem: str) -> NoReturn:
        raise EdgewiseError(f"{self.path}, line {self._parser.CurrentLineNumber}: {problem}") from None

    def _start(self, tag: str, given: Attributes) -> None:
        tag, directed = tag.rpartition(":")[2], self._open[-1][1]
        if tag in ("data", "default", "NodeLabel"):
            self._text.clear()
        try:
            if tag == "data":
                if given["key"] not in self.keys:
                    self._refuse(f"no <key> declares the attribute {given['key']!r}. Declare it above the graph.")
                self._key = self.keys[given["key"]]
            elif tag == "edge":
                if directed is None:
                    self._refuse("an edge stands outside any <graph>. Move it into one.")
                self.sources.append(given["source"])
                self.targets.append(given["target"])
                self.directions.append(given["directed"] in ("true", "1") if "directed" in given else directed)
                self.edges.append(dict(self.defaults["edge"]))
                self._open.append((self.edges[-1], directed))
            elif tag == "node":
                self._open.append((self.nodes.setdefault(given["id"], dict(self.defaults["node"])), directed))
            elif tag == "key":
                self._key = self.keys[given["id"]] = {"attr.name": given["id"], "for": "all"} | given
            elif tag == "graph":
                if self._graph_seen and directed is None:
                    self._refuse("a second graph begins. Save each graph in a file of its own.")
                self._graph_seen = True
                self._open.append(({}, given.get("edgedefault") != "undirected"))
            elif tag == "hyperedge":
                self._refuse("a hyperedge joins more than two nodes. Replace it by ordinary edges.")
        except KeyError as error:
            self._refuse(f"<{tag}> lacks its attribute {error}. Add it.")

    def _end(self, tag: str) -> None:
        tag, owner = tag.rpartition(":")[2], self._open[-1][0]
        if tag == "data":
            self._store(owner, typed=bool(self.edges) and owner is self.edges[-1])
        elif tag in ("edge", "node", "graph"):
            self._open.pop()
        elif tag == "NodeLabel" and (label := "".join(self._text).strip()):  # yEd's
            owner.setdefault("label", label)
        elif tag == "default":
            for kind, defaults in self.defaults.items():
                if self._key.get("for") in (kind, "all"):
                    self._store(defaults, typed=kind == "edge")

    def _store(self, owner: Attributes, typed: bool) -> None:
        """The type is the key's, not the name's: NetworkX declares a name once for each type that its values have."""
        name, kind, text = self._key["attr.name"], self._key.get("attr.type", "").lower(), "".join(self._text)
        try:
            if typed and kind in _TYPES:
                owner[name] = None if text.strip() in MISSING else _TYPES[kind](text)
            elif "yfiles.type" not in self._key:
                owner[name] = text
        except (KeyError, ValueError):
            self._refuse(f"{text[:60]!r} is not of the type {kind} that {name!r} declares. Correct it, or attr.type.")
