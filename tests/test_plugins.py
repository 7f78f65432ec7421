"""Each kind of plug-in through its stages, in this process. test_dvc.py shows what DVC reruns."""

import contextlib
import shutil

import pandas as pd
import pytest
import torch
from helpers import CONTROL, PRETRAIN, SEARCH, assert_identical, blobs
from photos import class_folders, rows, shotlab
from projects import (
    EXAMPLES,
    MAIN_PATH,
    ROOT,
    edit_params,
    logged,
    new_project,
    run_stages,
    without_figures,
)

from shotlab.errors import ShotlabError
from shotlab.metadapt.controllers.job import ControllerJob
from shotlab.metadapt.search.network import SearchedNetwork
from shotlab.pipeline.checks import load_project
from shotlab.plugins.controllers import PluginControlled
from shotlab.plugins.files import code_of
from shotlab.plugins.networks import PluginNetwork
from shotlab.plugins.params import PluginControl, PluginTraining
from shotlab.pretraining.job import PretrainJob
from shotlab.pretraining.network import Network
from shotlab.storage import read_json

SET = "shotlab.plugins.set_controller.SetController"
NAMES = [name for kind in EXAMPLES.values() for name in kind]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    few = {"methods.main": ["resnet12"], "methods.first_dataset": ["controllers"]}
    folder = new_project(
        tmp_path_factory.mktemp("lab"), MAIN_PATH | few | {"plugins": EXAMPLES}, dvc=True
    )
    with without_figures():
        run_stages(folder)
    return folder


@pytest.fixture
def here(tmp_path):
    shutil.copytree(ROOT / "plugins", tmp_path / "plugins")
    with contextlib.chdir(tmp_path):
        yield tmp_path


def model(name):
    return f"artifacts/demo/plugins/{name}/glyphs/seed-0/train/model.safetensors"


def controlled(use=SET, **options):
    control = PluginControl(**CONTROL.model_dump(), use=use, options=options)
    return PluginControlled(PRETRAIN, SEARCH, control).eval()


@pytest.mark.parametrize("counts", [[1, 1], [5, 5, 5, 5, 5], [1, 7, 2, 3, 1, 4, 2]])
def test_set_controllers_give_one_alpha_for_any_order_and_any_naming(counts):
    network, way = controlled().double(), len(counts)
    for weight in network.controllers.parameters():
        weight.data.normal_(0, 0.3)
    labels = torch.arange(way).repeat_interleave(torch.tensor(counts))[None]
    support = torch.randn(1, sum(counts), 6, 4, 4).double()
    _, alpha = network.adapt(support, labels, way)
    for _ in range(5):
        order, names = torch.randperm(sum(counts)), torch.randperm(way)
        torch.testing.assert_close(
            network.adapt(support[:, order], names[labels[:, order]], way)[1], alpha
        )
    assert not torch.allclose(
        network.adapt(torch.randn_like(support), labels, way)[1], alpha, atol=1e-4
    )
    if max(counts) > 1:  # It does read which images belong together.
        assert not torch.allclose(network.adapt(support, labels.roll(1), way)[1], alpha, atol=1e-5)


def test_untrained_set_controllers_give_the_searched_alpha():
    network = controlled()
    network.block.alpha.normal_()
    _, alpha = network.adapt(torch.randn(1, 2, 6, 4, 4), torch.tensor([[1, 0]]), 2)
    torch.testing.assert_close(alpha[0], network.block.alpha.softmax(1))


def test_every_kind_is_tracked_and_gets_its_rows(project):
    results = pd.read_csv(project / "reports/demo/results.csv")
    assert results.groupby("method").size().to_dict() == dict.fromkeys(
        [*NAMES, "resnet12", "controllers"], 2
    )
    for kind, entries in EXAMPLES.items():
        _, (run,) = logged(project, f"tags.stage = '{kind[:-1]}_train'")
        assert (run.info.status, [run.data.tags["method"]]) == ("FINISHED", list(entries))
        assert "best_val_accuracy" in run.data.metrics


@pytest.mark.parametrize(
    ("name", "ours"), [("cosine", "tune"), ("baseline", "tune"), ("mean", "tune_controllers")]
)
def test_a_plug_in_gets_its_counterparts_budget_and_its_own_winner(project, name, ours):
    own = project / f"results/demo/plugins/{name}/glyphs"
    study, theirs = (
        read_json(path, "record")
        for path in (own / "tune.json", project / f"results/demo/glyphs/{ours}.json")
    )
    assert len(study["trials"]) == len(theirs["trials"]) == 2
    assert study["params"]["trial"]["steps"] == theirs["params"]["trial"]["steps"]
    trained = read_json(own / "seed-0/train.json", "record")["params"]["plugin"]
    assert trained["lr"] == study["trials"][study["winner"]]["values"]["lr"]


def test_a_head_leaves_the_network_as_it_was_and_a_method_may_train_it(project):
    with contextlib.chdir(project):
        start = Network.load(project / "artifacts/demo/glyphs/seed-0/pretrain/model.safetensors")
        head, method = (
            PluginNetwork.load(project / model(name)) for name in ("cosine", "baseline")
        )
    images = torch.randint(256, (3, 16, 16, 3))
    assert_identical(head(images), start(images))
    assert head.plugin.weights.std() > 0
    assert not torch.equal(
        method.plugin.network[1].first.conv.weight, start.block.first.conv.weight
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_plug_ins_model_labels_a_folder_of_any_shape(project, tmp_path, name):
    support = class_folders(tmp_path)
    (support / "red" / "0.png").unlink()
    with contextlib.chdir(project):
        assert (
            len(rows(shotlab("predict", "--model", model(name), "--support", support, support)))
            == 11
        )
    with contextlib.chdir(tmp_path):
        done = shotlab("predict", "--model", project / model(name), "--support", support, support)
    assert "needs the file plugins/examples.py" in str(done.exception)


def test_the_digest_follows_the_files_that_a_plug_in_imports_and_no_others(here):
    (here / "plugins/mine.py").write_text("def late():\n    from . import helper\n")
    (here / "plugins/helper.py").write_text("from plugins.examples import cosines")
    digests = [code_of("plugins.mine.A")]
    for name in ("other", "helper", "examples"):
        with (here / f"plugins/{name}.py").open("a") as file:
            file.write("\n# edited")
        digests.append(code_of("plugins.mine.A"))
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


@pytest.mark.parametrize(
    ("use", "options", "message"),
    [
        ("plugins.gone.A", {}, "needs the file plugins/gone.py"),
        ("plugins.examples.cosines", {}, "no class cosines that is a torch.nn.Module"),
        (SET, {"wide": 3}, r"SetController\(channels, operations, wide=…\) cannot be called"),
        ("plugins.bad.Pooled", {}, r"returned \(9,\). It must return \(episodes, operations\)"),
    ],
)
def test_a_faulty_controller_is_named_with_its_fault(here, use, options, message):
    (here / "plugins/bad.py").write_text(
        "from plugins.examples import MeanController\nclass Pooled(MeanController):\n"
        "    def forward(self, *task):\n        return super().forward(*task)[0]"
    )
    with pytest.raises(ShotlabError, match=message):
        controlled(use, **options).adapt(torch.randn(1, 2, 6, 4, 4), torch.tensor([[0, 1]]), 2)


def test_a_model_file_cannot_name_code_outside_the_plug_ins():
    with pytest.raises(ValueError, match="name a class in plugins/"):
        PluginTraining(steps=1, kind="head", size=16, use="os.system")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"plugins.heads.flip.use": "plugins.a.B"}, "plugins.heads.flip is also under methods"),
        ({"plugins.heads.a.use": "a:B"}, "as plugins.FILE.CLASS"),
        (
            {"plugins.heads.a": {"use": "plugins.a.B", "training": {"step": 3}}},
            "Did you mean steps",
        ),
        (
            {"plugins.heads.a": {"use": "plugins.a.B", "space": {"options.x": {"choices": [1]}}}},
            "leaves out None",
        ),
        (
            {"plugins.heads.a.use": "plugins.a.B", "evaluate.learners.a.flip": True},
            "need a searched block",
        ),
    ],
)
def test_a_faulty_entry_stops_before_any_work(tmp_path, changes, message):
    edit_params(new_project(tmp_path), changes)
    with pytest.raises(ShotlabError, match=message):
        load_project(tmp_path / "params.yaml")


ORDINARY = """
import torch
from torch import nn

class Flat(nn.Conv2d):
    def __init__(self):
        super().__init__(3, 2, 3, 8)

    def forward(self, images):
        return super().forward(images).view(len(images), -1)

class Gained(nn.Linear):
    def __init__(self, channels, operations):
        super().__init__(channels, operations)
        self.gain = nn.Parameter(torch.ones(1, 1, channels, 1, 1), requires_grad=False)

    def forward(self, support, labels, way):
        rows = (self.gain * support).view(len(support), -1, self.in_features)
        return super().forward(rows.mean(1))
"""


def test_plug_ins_may_use_view_and_have_frozen_weights_of_any_shape(here, features):
    (here / "plugins/ordinary.py").write_text(ORDINARY)
    params = PluginTraining(
        **PRETRAIN.model_dump(), use="plugins.ordinary.Flat", kind="backbone", size=32
    )
    control = PluginControl(**CONTROL.model_dump(), use="plugins.ordinary.Gained")
    for job in (
        PretrainJob(blobs(), features.validation, params, 0, lambda: PluginNetwork(params)),
        ControllerJob(features, SearchedNetwork(PRETRAIN, SEARCH), control, 0, PluginControlled),
    ):
        assert job.step(0)["train_loss"].isfinite()
