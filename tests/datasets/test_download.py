import hashlib
import socket

import pytest
from server import WEB_PAGE

from shotlab import __version__
from shotlab.datasets.download import Remote, download
from shotlab.errors import ShotlabError

BODY = bytes(range(256)) * 1024


@pytest.fixture
def remote(server):
    server.files["data.bin"] = BODY
    return Remote("data.bin", f"{server.url}/data.bin", hashlib.md5(BODY).hexdigest())


def test_a_file_is_downloaded_once(server, remote, tmp_path):
    for _ in range(2):
        assert download(remote, tmp_path).read_bytes() == BODY
    assert server.starts == [0]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_is_no_result_and_resumes(server, remote, tmp_path, ranges):
    server.cut_at, server.ranges = 150_000, ranges
    with pytest.raises(ShotlabError, match=r"truncated.\nRun again"):
        download(remote, tmp_path)
    assert not (tmp_path / "data.bin").exists()
    server.cut_at = None
    assert download(remote, tmp_path).read_bytes() == BODY
    assert (server.starts[1] > 100_000) == ranges


def test_a_download_and_its_resumption_name_shotlab_as_their_agent(server, remote, tmp_path):
    download(remote, tmp_path / "first")
    (tmp_path / ".data.bin.partial").write_bytes(BODY[:999])
    download(remote, tmp_path)
    assert (server.starts, server.agents) == ([0, 999], {f"shotlab/{__version__}"})


def test_a_download_that_stopped_at_its_last_byte_is_kept(remote, tmp_path):
    (tmp_path / ".data.bin.partial").write_bytes(BODY)
    assert download(remote, tmp_path).read_bytes() == BODY


@pytest.mark.parametrize(("body", "cause"), [(WEB_PAGE, "a web page"), (BODY[:999], "truncated")])
def test_the_wrong_content_is_named_and_thrown_away(server, remote, tmp_path, body, cause):
    server.files["data.bin"] = body
    with pytest.raises(ShotlabError, match=cause):
        download(remote, tmp_path)
    server.files["data.bin"] = BODY
    assert download(remote, tmp_path).read_bytes() == BODY


def test_an_error_status_is_named(server, remote, tmp_path):
    server.files.clear()
    with pytest.raises(ShotlabError, match="answered 404"):
        download(remote, tmp_path)


def test_with_no_network_the_message_says_where_to_put_a_copy(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        remote = Remote("data.bin", f"http://127.0.0.1:{deaf.getsockname()[1]}/data.bin", "")
        with pytest.raises(ShotlabError, match="cannot be reached") as error:
            download(remote, tmp_path)
    assert f"put a local copy in {tmp_path}" in str(error.value)
