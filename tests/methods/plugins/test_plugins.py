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
    make_lab,
    new_project,
    plan_of,
    run_all,
    run_report,
    run_stage,
    tiny,
)

from shotlab.core.storage import read_json
from shotlab.errors import ShotlabError
from shotlab.methods.metadapt.controller_training import ControllerJob
from shotlab.methods.metadapt.network import SearchedNetwork
from shotlab.methods.plugins.classes import with_code
from shotlab.methods.plugins.controllers import PluginControl, PluginControlled
from shotlab.methods.plugins.entries import Plugin, PluginTraining
from shotlab.methods.plugins.networks import PluginNetwork
from shotlab.models.loading import load_model
from shotlab.pipeline.checks import load_plan
from shotlab.training.pretrain import PretrainJob

SET = "shotlab.plugins.set_controller.SetController"
NAMES = [name for kind in EXAMPLES.values() for name in kind]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    few = {"methods.main": ["resnet12"], "methods.first_dataset": ["controllers"]}
    few |= {"controllers.check_tasks": 4, "validation.shots": [1], "evaluate.queries": 3}
    folder = new_project(tmp_path_factory.mktemp("lab"), MAIN_PATH | few | {"plugins": EXAMPLES})
    shutil.copytree(ROOT / "plugins", folder / "plugins")
    return run_report(run_all(folder))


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


def test_every_kind_is_recorded_and_gets_its_rows(project):
    results = pd.read_csv(project / "reports/demo/results.csv")
    assert results.groupby("method").size().to_dict() == dict.fromkeys(
        [*NAMES, "resnet12", "controllers"], 2
    )
    for kind, entries in EXAMPLES.items():
        (name,) = entries
        record = read_json(
            project / f"results/demo/plugins/{name}/glyphs/seed-0/train.json", "record"
        )
        assert (record["tags"]["stage"], record["tags"]["method"]) == (f"{kind[:-1]}_train", name)
        assert "best_val_accuracy" in record["metrics"]


def test_a_plug_in_depends_on_the_files_that_its_options_name(tmp_path):
    for name in ("start.pt", "extra/words.txt", "mean/x"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    options = {
        "weights": "start.pt",
        "more": [{"in": "extra/"}],
        "mode": "mean",
        "to": "../",
        "n": 3,
    }
    entry = {"plugins.backbones.a": {"use": "plugins.a.B", "options": options}}
    (run,) = [s.run for s in plan_of(new_project(tmp_path, entry)) if s.name == "backbone_train"]
    with contextlib.chdir(tmp_path):
        assert [path.as_posix() for path in run.recipe.files(run)] == ["start.pt", "extra"]
    assert "metadapt" not in [
        path.name for s in plan_of(tmp_path) if s.name == "backbone_train" for path in s.code
    ]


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
        start = load_model(project / "artifacts/demo/glyphs/seed-0/pretrain/model.safetensors")
        head, method = (load_model(project / model(name)) for name in ("cosine", "baseline"))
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
    digests = [with_code(Plugin(use="plugins.mine.A")).code]
    for name in ("other", "helper", "examples"):
        with (here / f"plugins/{name}.py").open("a") as file:
            file.write("\n# edited")
        digests.append(with_code(Plugin(use="plugins.mine.A")).code)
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
        ({"plugins.more_datasets": ["fc100"]}, "must be listed under datasets"),
        ({"plugins.heads_on.a": ["ridge"]}, "a, which is not under plugins.backbones"),
        (
            {"plugins.backbones.a.use": "plugins.a.B", "plugins.heads_on.a": ["rigde"]},
            'there is no head "rigde"',
        ),
        ({"plugins.heads.a.use": "a:B"}, "as plugins.FILE.CLASS"),
        (
            {"plugins.heads.a": {"use": "plugins.a.B", "training": {"step": 3}}},
            "Did you mean steps",
        ),
        (
            {"plugins.heads.a": {"use": "plugins.a.B", "space": {"options.x": {"choices": [1]}}}},
            "has no value here",
        ),
        (
            {"plugins.heads.a.use": "plugins.a.B", "evaluate.learners.a.flip": True},
            "need a model with a searched block",
        ),
    ],
)
def test_a_faulty_entry_stops_before_any_work(tmp_path, changes, message):
    edit_params(new_project(tmp_path), changes)
    with pytest.raises(ShotlabError, match=message):
        load_plan(tmp_path / "params.yaml")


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


HOOKED = """
import torch
from plugins.examples import MeanController, MetaBaseline

class Own(MetaBaseline):
    def loss(self, batch):
        self.seen = batch
        return batch.features.square().mean()

    def optimizer(self, weights, lr):
        groups = [{"params": weights[:1], "lr": lr / 10}, {"params": weights[1:]}]
        return torch.optim.Adam(groups, lr)

class Helper(MetaBaseline):
    def loss(self, logits, labels): ...

class Unreduced(MetaBaseline):
    def loss(self, batch):
        return batch.logits.sum((1, 2))

class Warm(Own):
    @classmethod
    def lr_factor(cls, done):
        return done / 2

class Negative(MetaBaseline):
    def lr_factor(self, done):
        return -1.0

class Lightning(MetaBaseline):
    def configure_optimizers(self): ...

class Unused(MetaBaseline):
    def auxiliary_loss(self, batch): ...

class Controller(MeanController):
    def loss(self, batch): ...
"""


def hooked_job(here, validation, name, code=HOOKED):
    (here / "plugins/hooked.py").write_text(code)
    values = PRETRAIN.changed({"schedule": "cosine"}).model_dump()
    params = PluginTraining(**values, use=f"plugins.hooked.{name}", kind="method", size=32)
    return PretrainJob(blobs(), validation, params, 0, lambda: PluginNetwork(params))


def test_a_plug_ins_own_loss_and_optimiser_train_it(here, validation):
    job = hooked_job(here, validation, "Own")
    loss, batch = job.step(PRETRAIN.steps // 2)["train_loss"], job.network.plugin.seen
    assert loss == batch.features.square().mean()
    assert batch.support.shape[:2] == batch.support_labels.shape == (2, 6)
    for labels, classes in zip(batch.labels, batch.classes, strict=True):
        assert len({*zip(labels.tolist(), classes.tolist(), strict=True)}) == 3
    (optimizer,) = job.optimizers
    assert isinstance(optimizer, torch.optim.Adam)
    assert optimizer.state
    assert [group["lr"] for group in optimizer.param_groups] == pytest.approx([0.0025, 0.025])


@pytest.mark.parametrize(
    ("name", "kind"), [("conv", "AdamW"), ("cosine", "SGD"), ("baseline", "SGD")]
)
def test_under_muon_a_plug_in_has_one_optimiser_that_suits_its_rate(here, validation, name, kind):
    make_lab(here, tiny(MAIN_PATH | {"plugins": EXAMPLES, "pretrain.muon_lr": 0.04}))
    params = next(one.run.params for one in load_plan() if one.run and one.variant == name)
    job = PretrainJob(blobs(), validation, params, 0, lambda: PluginNetwork(params))
    assert [type(one).__name__ for one in job.optimizers] == [kind]


def test_a_plug_ins_own_schedule_sets_the_rate_of_every_group(here, validation):
    job = hooked_job(here, validation, "Warm")
    job.step(PRETRAIN.steps // 3)
    rates = [group["lr"] for group in job.optimizers[0].param_groups]
    assert rates == pytest.approx([0.005 / 6, 0.05 / 6])


def test_a_loss_that_the_plug_in_calls_itself_is_left_to_it(here, validation):
    code = """
from plugins.examples import MetaBaseline

class Inner(MetaBaseline):
    def loss(self, support, labels):
        return support.square().mean()

    def forward(self, support, labels, query, way):
        return super().forward(support, labels, query, way) / self.loss(support, labels)
"""
    assert hooked_job(here, validation, "Inner", code).step(0)["train_loss"].isfinite()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Helper", r"loss\(batch\) cannot be called"),
        ("Unreduced", "must return one number"),
        ("Negative", r"lr_factor\(0\) returned -1.0"),
        ("Lightning", r"configure_optimizers would never be called.*optimizer\(weights, lr\)"),
        ("Unused", "auxiliary_loss would never be called"),
    ],
)
def test_a_faulty_hook_is_named(here, validation, name, message):
    with pytest.raises(ShotlabError, match=message):
        hooked_job(here, validation, name).step(0)


def test_a_hook_that_would_never_be_called_is_refused(project, tmp_path):
    copy = shutil.copytree(project, tmp_path / "copy")
    (copy / "plugins/hooked.py").write_text(HOOKED)
    edit_params(copy, {"plugins.controllers.mean.use": "plugins.hooked.Controller"})
    with pytest.raises(SystemExit, match=r"Controller\.loss would never be called"):
        run_stage(copy, "controller_train@demo-glyphs-0-mean")
