"""Writing a file so that it is either whole or as it was."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rulecast.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block ends well.

    It has the same file name, so writers that go by the ending choose the right format.
    """
    check_output(path)
    if os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device has no old file.
        with tempfile.TemporaryDirectory() as folder:
            yield (draft := Path(folder, Path(path).name))
            with draft.open("rb") as source, open(path, "wb") as stream:
                shutil.copyfileobj(source, stream)
        return
    target = Path(path).resolve()  # Write through a link, not over it.
    with tempfile.TemporaryDirectory(prefix=".rulecast-", dir=target.parent) as folder:
        try:
            yield (draft := Path(folder, Path(path).name))
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        except OSError as error:
            if error.errno:  # A full disk names no file.
                error.filename = error.filename or os.fspath(path)
            raise
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as draft:
        draft.write_text(text, encoding="utf-8")


def check_output(path: PathLike | None, *inputs: PathLike | None) -> None:
    """Refuse, before any work is done, an output that cannot be written or is an input."""
    if path is None:
        return
    target = Path(path).resolve()
    for source in inputs:
        if source is not None and os.path.exists(source):
            if target.is_file() and target.samefile(source):
                raise InputError(f"the output {path} is also an input: choose another name")
            if target.is_relative_to(Path(source).resolve()) and os.path.isdir(source):
                raise InputError(f"the output {path} is inside the input folder {source}")
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if os.path.exists(path) and not os.path.isfile(path):
        return
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if not all(os.access(place, os.W_OK) for place in (target.parent, target) if place.exists()):
        raise InputError(f"cannot write {path}: permission denied")
