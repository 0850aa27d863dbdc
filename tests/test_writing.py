import errno
import os

import pytest

from rulecast.errors import InputError
from rulecast.writing import atomic_path, check_output, write_text


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, fault):
    path = tmp_path / "model.json"
    path.write_text("old")

    def fail():
        with atomic_path(path) as draft:
            draft.write_text("half")
            raise fault

    with pytest.raises(type(fault)):
        fail()
    assert [(one.name, one.read_text()) for one in tmp_path.iterdir()] == [("model.json", "old")]


def test_permissions_and_links_are_kept(tmp_path):
    plain, path, link = (tmp_path / name for name in ("plain", "file", "link"))
    plain.touch()
    write_text(path, "first")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    write_text(link, "second")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("second", 0o600)


def test_outputs_that_are_refused(tmp_path):
    data = tmp_path / "data.csv"
    data.touch()
    (tmp_path / "link").symlink_to(data)
    (tmp_path / "twin").hardlink_to(data)
    for output, source, message in [
        ("link", data, "also an input"),
        ("twin", data, "also an input"),
        ("new.parquet", tmp_path, "inside the input folder"),
        ("no/such", data, "no folder"),
        (".", data, "is a folder"),
    ]:
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / output, source)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="no names for descriptors")
@pytest.mark.parametrize(("mode", "start"), [("ab", "old "), ("wb", "")])
def test_an_open_descriptor_is_written_where_it_stands(tmp_path, mode, start):
    path, link = tmp_path / "all.csv", tmp_path / "stdout"
    path.write_text("old ")
    with path.open(mode, buffering=0) as stream:
        link.symlink_to(f"/dev/fd/{stream.fileno()}")
        stream.write(b"before ")
        write_text(link, "new ")
        stream.write(b"after")
    assert path.read_text() == start + "before new after"


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid(), reason="only root gives files away")
def test_the_owner_and_group_are_kept(tmp_path):
    path = tmp_path / "file"
    path.touch()
    os.chown(path, 1234, 5678)
    write_text(path, "new")
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_the_draft_is_private_and_beside_a_target_that_gets_a_new_time(tmp_path):
    path = tmp_path / ("long" * 62 + ".png")
    path.touch()
    os.utime(path, (0, 0))
    with atomic_path(path) as draft:
        assert (draft.parent, draft.suffix, draft.stat().st_mode & 0o077) == (tmp_path, ".png", 0)
    assert path.stat().st_mtime > 0
