"""Revisions and refusals, against a stand-in for the Hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import torch
from helpers import PRETRAIN
from huggingface_hub import constants
from photos import transformers_model

from shotlab.classifier import Classifier
from shotlab.classifier.models import model_for
from shotlab.errors import ShotlabError
from shotlab.models.given import given_network
from shotlab.models.loading import load_model
from shotlab.models.pretrained.encoder import PREPROCESSOR, PROCESSOR, WEIGHTS

FIRST, SECOND = "a" * 40, "b" * 40


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, (revision, file) = self.server, self.path.split("/")[-2:]
        hub.asked.append(file)
        commit = hub.names.get(revision, revision)
        if file in hub.refusals:
            return self.answer(*hub.refusals[file])
        if commit not in hub.commits:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if not (hub.commits[commit] / file).exists():
            return self.answer(404, {"X-Error-Code": "EntryNotFound"})
        body = (hub.commits[commit] / file).read_bytes()
        return self.answer(
            200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()}, body
        )

    do_GET = do_HEAD

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.commits = {name: transformers_model(tmp_path / name) for name in (FIRST, SECOND)}
        server.names, server.refusals, server.asked = {"main": FIRST, "v2": SECOND}, {}, []
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def holds(encoder, folder):
    return all(bytes(encoder.files[path.name]) == path.read_bytes() for path in folder.iterdir())


@pytest.mark.parametrize(("at", "commit"), [("", FIRST), ("@v2", SECOND), (f"@{SECOND}", SECOND)])
def test_a_name_gives_its_revision_and_then_needs_no_request(hub, at, commit):
    encoder = model_for(f"lab/tiny{at}", None)
    assert holds(encoder, hub.commits[commit])
    assert encoder.pinned_name == f"lab/tiny@{commit}"
    hub.asked.clear()
    for name in (f"lab/tiny{at}", encoder.pinned_name):
        assert model_for(name, None).revision == commit
    assert hub.asked == []


def test_a_model_whose_processor_is_in_the_joint_file_is_downloaded(hub):
    folder = hub.commits[FIRST]
    settings = json.loads((folder / PREPROCESSOR).read_text())
    (folder / PROCESSOR).write_text(json.dumps({"image_processor": settings}))
    (folder / PREPROCESSOR).unlink()
    assert holds(model_for("lab/tiny", None), folder)
    hub.asked.clear()
    assert model_for("lab/tiny", None).pixels.mean == pytest.approx(settings["image_mean"])
    assert hub.asked == []


def test_a_broken_download_ends_with_its_own_revision_although_the_branch_has_moved(hub):
    hub.refusals[WEIGHTS] = (400, {})
    with pytest.raises(ShotlabError, match="could not be downloaded"):
        model_for("lab/tiny", None)
    hub.refusals, hub.names = {}, {"main": SECOND}
    assert holds(model_for("lab/tiny", None), hub.commits[FIRST])


def test_a_stored_classifier_records_its_revision(hub, tmp_path, support):
    Classifier("lab/tiny").fit(support).save(tmp_path / "saved")
    (encoder,) = Classifier.load(tmp_path / "saved")._fitted().reader.encoders
    assert encoder.pinned_name == f"lab/tiny@{FIRST}"
    assert model_for(hub.commits[FIRST], None).revision is None


def test_a_stem_records_its_revision_and_says_how_to_keep_it(hub, tmp_path, caplog):
    def stem(name):
        return given_network(PRETRAIN.changed({"stem": {"hub": name}, "pool": True}), 32, Path())

    stem("lab/tiny").save(tmp_path / "model", "f", 32)
    assert f"pretrain.stem.hub to lab/tiny@{FIRST}" in caplog.text
    stored = load_model(tmp_path / "model")
    assert stored.hub.encoder.revision == FIRST

    caplog.clear()
    hub.names["main"] = SECOND
    (tmp_path / "cache").rename(tmp_path / "another machine's")
    images = stored.hub.encoder.probe()
    assert torch.equal(stem(stored.pretrain.stem.hub)(images), stored(images))
    assert "pretrain.stem.hub" not in caplog.text
    assert not torch.equal(stem("lab/tiny")(images), stored(images))


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (401, "GatedRepo", r"is gated.*huggingface.co/lab/tiny.*hf auth login"),
        (403, "GatedRepo", r"is gated.*huggingface.co/lab/tiny.*hf auth login"),
        (403, "", r"refused access.*\(403\).*hf auth login"),
        (401, "RepoNotFound", "Check the name. For a private model"),
        (404, "RevisionNotFound", 'no revision "v2"'),
        (404, "EntryNotFound", "has no model.safetensors"),
    ],
)
def test_each_refusal_gets_its_own_cause_and_way_out(hub, status, code, message):
    hub.refusals[WEIGHTS] = (status, {"X-Error-Code": code})
    with pytest.raises(ShotlabError, match=f"(?s){message}"):
        model_for("lab/tiny@v2", None)
