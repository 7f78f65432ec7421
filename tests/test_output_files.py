"""What happens to the link, the pipe or the file that an output's path already names."""

import errno
import os
import stat

import numpy as np
import pytest
from photos import shotlab

from shotlab.core.storage import atomic, kind_of, read_arrays, read_json, write_arrays, write_text
from shotlab.errors import ShotlabError

WRITERS = {
    "text": lambda path: write_text(path, "new"),
    "arrays": lambda path: write_arrays(path, "model", {}, {"new": np.zeros(1)}),
}


@pytest.fixture(params=WRITERS)
def write(request):
    return WRITERS[request.param]


@pytest.fixture
def old(tmp_path):
    (path := tmp_path / "old").write_text("old")
    return path


@pytest.fixture
def pipe(tmp_path):
    """Its other end is open and holds some bytes, so a reader fails the test and does not hang."""
    os.mkfifo(path := tmp_path / "pipe")
    held = os.open(path, os.O_RDWR | os.O_NONBLOCK)
    os.write(held, b"unread")
    yield path
    assert os.read(held, 100) == b"unread"
    os.close(held)


@pytest.mark.parametrize("exists", [True, False])
def test_a_chain_of_links_stays_and_its_target_gets_the_content(tmp_path, old, write, exists):
    (tmp_path / "links").mkdir()
    (near := tmp_path / "links" / "near").symlink_to("../old")
    (far := tmp_path / "links" / "far").symlink_to("near")
    if not exists:
        old.unlink()
    write(far)
    assert b"new" in old.read_bytes()
    assert (far.is_symlink(), near.is_symlink()) == (True, True)


def test_a_pipe_and_a_link_to_it_are_refused_and_stay(tmp_path, pipe, write):
    (link := tmp_path / "link").symlink_to(pipe)
    for path in (pipe, link):
        with pytest.raises(ShotlabError, match="not a regular file"):
            write(path)
    assert (pipe.is_fifo(), link.is_symlink()) == (True, True)


@pytest.mark.parametrize("target", ["link", "unmounted/labels.csv"])
def test_a_link_that_leads_nowhere_is_refused_and_no_folder_is_made(tmp_path, target):
    (link := tmp_path / "link").symlink_to(target)
    with pytest.raises(ShotlabError, match="link cannot be written"):
        write_text(link, "new")
    assert [path.is_symlink() for path in tmp_path.iterdir()] == [True]


def test_a_link_into_a_read_only_cache_such_as_dvcs_is_not_written_through(tmp_path, old):
    old.chmod(0o444)
    (link := tmp_path / "link").symlink_to(old)
    with pytest.raises(ShotlabError, match="read-only"):
        write_text(link, "new")
    assert old.read_text() == "old"


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode(old, write, mode):
    old.chmod(mode)
    write(old)
    assert (stat.S_IMODE(old.stat().st_mode), b"new" in old.read_bytes()) == (mode, True)


def test_a_private_file_is_private_while_it_is_written(old):
    old.chmod(0o600)
    with atomic(old) as scratch:
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o600


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away.")
@pytest.mark.parametrize("privileged", [True, False])
def test_a_replaced_file_keeps_its_group_and_if_allowed_its_owner(
    old, write, monkeypatch, privileged
):
    def chown(path, user, group, plain=os.chown):
        if user != -1 and not privileged:
            raise PermissionError(errno.EPERM, "Operation not permitted")
        plain(path, user, group)

    os.chown(old, 1234, 5678)
    monkeypatch.setattr(os, "chown", chown)
    write(old)
    assert (old.stat().st_uid, old.stat().st_gid) == (1234 if privileged else 0, 5678)


def test_no_reader_opens_a_pipe(pipe, monkeypatch):
    monkeypatch.setattr("shotlab.core.storage.safe_open", lambda *_: pytest.fail("It would hang."))
    monkeypatch.setattr(type(pipe), "read_bytes", lambda _: pytest.fail("It would hang."))
    assert kind_of(pipe) is None
    for read in (read_arrays, read_json):
        with pytest.raises(ShotlabError, match="not a regular file"):
            read(pipe, "model")


@pytest.mark.parametrize("command", ["fit", "export"])
def test_a_command_refuses_a_pipe_before_it_works(tmp_path, pipe, monkeypatch, command):
    monkeypatch.setattr("shotlab.core.storage.safe_open", lambda *_: pytest.fail("It would hang."))
    result = shotlab(command, tmp_path / "absent", "--output", pipe.rename(f"{pipe}.onnx"))
    assert "Give another --output" in str(result.exception)
