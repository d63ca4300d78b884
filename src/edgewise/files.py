"""Writing files so that a crash leaves either the old content or the whole new one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgewise.errors import EdgewiseError

DRAFT_PREFIX = ".edgewise-draft-"


def flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def check_folder_exists(path: Path) -> None:
    if not path.parent.is_dir():
        raise EdgewiseError(f"Cannot write {path}: the folder {path.parent} does not exist. Create it first.")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a draft path with the same extension, and rename it to `path` once the block succeeds."""
    check_folder_exists(path)
    draft = path.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex[:8]}-{path.name[-100:]}")
    try:
        yield draft
        flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
