"""`edgewise plugin new`: an installable package with a working scorer and its tests."""

import keyword
import re
import shlex
import shutil
from pathlib import Path
from string import Template
from typing import Any

from edgewise.contract.registry import registry
from edgewise.errors import EdgewiseError
from edgewise.version import __version__
from edgewise.workspace.base import BaseWorkspace

_TEMPLATE = Path(__file__).parent / "template"
_NAMES_IN_TEMPLATE = ("ew", "np", "pd", "pytest", "check_scorer", "edgewise")


def new(workspace: BaseWorkspace, name: str, *, folder: Any | None = None) -> str:
    """Start a plugin: an installable package with a working scorer and tests.

    Parameters
    ----------
    name
        The scorer's name, in lower-case letters, digits and dashes. The package is called edgewise-NAME.
    folder
        The folder to write it in, which must be new or empty (default: ./NAME).

    Returns
    -------
    str
        What was written, and the commands that install and test it.

    Examples
    --------
    >>> import edgewise as ew
    >>> ew.plugin_new("my-index").splitlines()[0]
    'Wrote the plugin my-index to my-index. Its formula is in src/edgewise_my_index/scorer.py. Next:'
    """
    scorer = re.sub(r"^edgewise-", "", name.replace("_", "-"))
    function = scorer.replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", scorer) or len(scorer) > 60:
        raise EdgewiseError(
            f"{name!r} cannot name a plugin. Use lower-case letters, digits and dashes, as in my-index."
        )
    if keyword.iskeyword(function) or function in _NAMES_IN_TEMPLATE or registry().knows(scorer):
        raise EdgewiseError(f"The name {scorer} is taken by Python, a scorer or a plugin. Choose another.")
    root = Path(name if folder is None else folder).expanduser()
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise EdgewiseError(f"{root} exists already. Choose another name, or a new or empty --folder.")
    words = {"scorer": scorer, "function": function, "package": f"edgewise_{function}", "version": __version__}
    existed = root.exists()
    try:
        for template in _TEMPLATE.rglob("*.txt"):
            path = root / str(template.relative_to(_TEMPLATE).with_suffix("")).replace("package", words["package"])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template(template.read_text("utf-8")).substitute(words), "utf-8")
    except OSError:
        if not existed:
            shutil.rmtree(root, ignore_errors=True)
        raise
    return (
        f"Wrote the plugin {scorer} to {root}. Its formula is in src/{words['package']}/scorer.py. Next:\n"
        f"  cd {shlex.quote(str(root))}\n"
        '  pip install --editable ".[test]"\n'
        "  pytest\n"
        f"  edgewise score {scorer} --help"
    )
