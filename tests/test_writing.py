import errno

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
