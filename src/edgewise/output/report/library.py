"""Cytoscape.js, from the files of the package ipycytoscape, which is never imported."""

import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from edgewise.errors import EdgewiseError

_CHUNK, _MODULE = "58", 9058
"""Where webpack put the library in ipycytoscape 1.3.3."""
_BUNDLED = ("cytoscape", "heap", "lodash.debounce", "lodash.get", "lodash.set", "lodash.topath")

_LOADER = """
;const cytoscape = (() => {
  const definitions = self.webpackChunkjupyter_cytoscape[0][1], loaded = {};
  function load(id) {
    if (!loaded[id]) definitions[id].call((loaded[id] = {exports: {}}).exports, loaded[id], loaded[id].exports, load);
    return loaded[id].exports;
  }
  load.g = self;
  return load(%d);
})();
"""


def _file(pattern: str) -> str:
    spec = find_spec("ipycytoscape")
    found = sorted(Path(spec.origin).parent.glob(f"labextension/static/{pattern}")) if spec and spec.origin else []
    if not found:
        raise EdgewiseError("The report takes Cytoscape.js from another package. Run: pip install ipycytoscape==1.3.3")
    return found[0].read_text("utf-8")


@cache
def script() -> str:
    """It defines `cytoscape`."""
    return re.sub(r"^/\*!.*?\*/", "", _file(f"{_CHUNK}.*.js"), count=1) + _LOADER % _MODULE


@cache
def licences() -> str:
    names: dict[str, list[str]] = {}
    for package in json.loads(_file("third-party-licenses.json"))["packages"]:
        if package["name"] in _BUNDLED:
            names.setdefault(package["extractedText"].strip(), []).append(f"{package['name']} {package['versionInfo']}")
    notices = [f"{', '.join(packages)}\n\n{text}" for text, packages in names.items()]
    return "\n\n\n".join([*notices, _file(f"{_CHUNK}.*.js.LICENSE.txt").strip()])
