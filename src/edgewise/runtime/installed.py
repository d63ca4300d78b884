"""Telling installed libraries, which nobody edits, from the user's own modules."""

import os
import sys
from pathlib import Path

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = Path(os.__file__).parent


def is_installed(module: str, file: str | None) -> bool:
    """Python's prefix would not tell, since it may be /usr, nor a name, since a user's module may be statistics.py."""
    path = Path(file or "")
    built_in = path.suffix != ".py" and module.partition(".")[0] in sys.stdlib_module_names
    return built_in or path.is_relative_to(_STANDARD_LIBRARY) or not _LIBRARY_FOLDERS.isdisjoint(path.parts)
