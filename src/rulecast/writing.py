"""Writing a file so that it is either whole or as it was."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rulecast.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` if the block ends well.

    It has the same ending, so writers that go by it choose the right format.
    """
    check_output(path)
    if (stream := _stream(path)) is not None:
        with tempfile.TemporaryDirectory() as folder:
            yield (draft := Path(folder, Path(path).name))
            sys.stdout.flush()
            named = not isinstance(stream, int)
            with draft.open("rb") as source, open(stream, "wb", closefd=named) as written:
                shutil.copyfileobj(source, written)
        return
    target = Path(path).resolve()  # Write through a link, not over it.
    # Beside the target, so that it inherits the folder's permissions on Windows.
    draft = target.with_name(f".rulecast-{os.urandom(8).hex()}{Path(path).suffix}")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            _copy_access(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):  # A full disk names no file.
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _stream(path: PathLike) -> int | PathLike | None:
    """What to open if there is no file to replace: a pipe, a device or an open descriptor.

    Opening `/dev/stdout` anew would empty the file that the shell is appending to.
    """
    if not os.path.exists(path):
        return None
    link = Path(path)
    while link.parent.resolve() != Path("/dev/fd").resolve():
        if not link.is_symlink():
            return None if link.is_file() else path
        link = link.parent / link.readlink()
    return int(link.name)


def _copy_access(old: Path, new: Path) -> None:
    """The group and the owner, where the system allows it, then the mode and access lists."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    shutil.copystat(old, new)
    os.utime(new)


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
    if _stream(path) is not None:
        return
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if not all(os.access(place, os.W_OK) for place in (target.parent, target) if place.exists()):
        raise InputError(f"cannot write {path}: permission denied")
