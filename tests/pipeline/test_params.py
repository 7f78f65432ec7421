from types import SimpleNamespace

import pytest
from projects import (
    MAIN_PATH,
    ONLY_BASELINES,
    ROOT,
    drop_sections,
    edit_params,
    new_project,
    plan_of,
)

from shotlab.errors import ShotlabError
from shotlab.methods.baselines import pretrain_on
from shotlab.pipeline import registry
from shotlab.pipeline.checks import check_episodes, load_plan
from shotlab.report.bsmall import published

DEMO = (ROOT / "profiles" / "demo.yaml").read_text(encoding="utf-8")


def load_text(tmp_path, text):
    (tmp_path / "params.yaml").write_bytes(text.encode())
    return load_plan(tmp_path / "params.yaml")[0].lab


def sections_of(profile):
    lab = load_plan(ROOT / "profiles" / f"{profile}.yaml")[0].lab
    kinds = registry.sections(lab) | {"evaluate": type(lab.evaluate)}
    return SimpleNamespace(lab=lab, **{name: lab.section(name, kinds[name]) for name in kinds})


@pytest.mark.parametrize("profile", ["demo", "laptop", "paper", "best_large", "omniglot"])
def test_every_profile_is_valid_and_its_episodes_possible(profile):
    plan = load_plan(ROOT / "profiles" / f"{profile}.yaml")
    assert plan[0].lab.profile == profile
    assert check_episodes(plan).keys() >= set(plan[0].lab.datasets)


def test_the_paper_profile_holds_the_papers_recipe():
    project = sections_of("paper")
    pretrain, search, controllers = project.pretrain, project.search, project.controllers
    epochs = [
        part.steps * part.episodes_per_step / 8000 for part in (pretrain, search, controllers)
    ]
    assert epochs == [60, 10, 1]
    for part, lr in ((pretrain, 0.1), (search, 0.001), (controllers, 0.001)):
        assert (part.lr, part.momentum, part.weight_decay, part.episodes_per_step) == (
            lr,
            0.9,
            5e-4,
            4,
        )
    assert [part.schedule for part in (pretrain, search, controllers)] == [
        "metaoptnet",
        "constant",
        "constant",
    ]
    assert (pretrain.objective, pretrain.head) == ("episodes", "svm")
    assert pretrain.backbone.widths == [64, 160, 320, 640]
    assert (search.alpha_lr, search.alpha_lr_end, search.alpha_weight_decay) == (3e-4, 0.004, 1e-3)
    assert (search.alpha_beta1, search.alpha_beta2, search.alpha_update) == (
        0.5,
        0.99,
        "second_order",
    )
    assert (len(search.block.operations), search.warm_start, search.warm_bias) == (9, False, 0)
    assert (project.tune.trials, project.tune_controllers.trials) == (0, 0)
    assert project.evaluate.finetune.steps == 10
    mini = pretrain_on(project.lab, "mini_imagenet")
    assert (project.lab.data["mini_imagenet"].size, mini.label_smoothing) == (84, 0.1)
    assert (mini.backbone.drop_block_size, mini.augment.crop_padding) == (5, 8)


def test_the_paper_profile_holds_every_setting_of_bsmalls_tables():
    bsmall = sections_of("paper").bsmall
    settings = {(d, s.way, s.shot): s for d in bsmall.datasets for s in bsmall.settings_on(d)}
    assert set(settings) == set(published.IMAGES)
    for setting in settings.values():
        assert (setting.steps, setting.lr, setting.first_order) == (60_000, 0.001, False)
        assert (setting.inner_steps, setting.test_steps, setting.inner_lr) == (5, 10, 0.01)
        assert (setting.width, setting.queries, setting.init) == (32, 15, "kaiming")
    assert bsmall.evaluate.sinusoid.shots == list(published.SINUSOIDS)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"search.alpha_rl": 0.1}, "search.alpha_rl is not a parameter. Did you mean alpha_lr"),
        ({"best.glyphs.resemblance.wieght": 1}, "wieght is not a parameter. Did you mean weight"),
        ({"pretrain.stem.weight": "a"}, "stem.weight is not a parameter. Did you mean weights"),
        ({"bsmall.dropout.bsmall.kl_wieght": 1}, "is not a parameter. Did you mean kl_weight"),
        ({"seed": [1]}, "seed is not a parameter. Did you mean seeds"),
        ({"evaluate.learners.flip.filp": True}, "flip.filp is not a parameter. Did you mean flip"),
        ({"ablate.dag_uniform.block.mixin": "gumbel"}, "dag_uniform.block.mixin is not a param"),
        ({"data.glyphs.pretrain.step": 3}, "data.glyphs.pretrain.step is not a parameter"),
        ({"tune.space.rate": {"low": 0.1, "high": 1}}, "tune.space.rate is not a parameter"),
        ({"pretrain.steps": "many"}, "pretrain.steps is 'many'. It should be a valid integer"),
        ({"pretrain.steps": True}, "pretrain.steps is True"),
        ({"pretrain.lr": "0,1"}, "pretrain.lr is '0,1'. It should be a valid number"),
        ({"pretrain.lr": float("nan")}, "pretrain.lr is nan"),
        ({"seeds": 3}, "seeds is 3. It should be a valid list"),
        ({"seeds": [1, 1]}, "seeds: lists 1 twice"),
        ({"search": None}, "search is None. It should hold"),
        ({"best.glyphs.resemblance": True}, "resemblance is True. .* there are weight, layers"),
        ({"bsmall.settings.glyphs": [5]}, "glyphs.0 is 5. It should hold"),
        ({"profile": "a; rm"}, "profile is 'a; rm'. Use lower-case"),
        ({"datasets": ["fc_100"]}, "datasets has fc_100. Give one of"),
        ({"datasets": ["glyphs"]}, "Take it out of transfer.datasets"),
        ({"methods.main": ["resnet"]}, "resnet, which is no method. Did you mean resnet12"),
        ({"methods.ablate": ["dag"]}, "methods lists dag, but ablate has only"),
        ({"evaluate.shots": [1, 3]}, "Make controllers.way and controllers.shots cover"),
        ({"evaluate.learners.pixels.flip": True}, "a baseline takes no alpha, flip or finetune"),
        ({"evaluate.learners.resnet12.alpha": "oracle"}, "needs a model with a searched block"),
        ({"evaluate.learners.dag_all_ops.alpha": "controllers"}, "needs a model with controllers"),
        ({"search.block.width": 99}, "warm_start needs block.width"),
        ({"claims.a": {"method": "flop", "baseline": "flip"}}, "claims.a names flop, which is not"),
        ({"claims.a": {"method": "bsmall", "baseline": "maml"}}, "claims.a names bsmall"),
        ({"tune.pruner": "halving", "search.steps": 5}, "at least half of that"),
        ({"positive_controls.noise.search.step": 1}, "noise.search.step is not a parameter"),
        ({"search.lr": 0.5}, "tune.space.lr leaves out 0.5"),
        ({"tune.space.lr.low": 0.0}, "must start above zero"),
        ({"transfer.search.block.mixing": "gumbel"}, "α fixes the rest"),
        ({"bsmall.graphs.line": [[0, 1], [2, 3]]}, "bsmall.graphs.line: the graph is disconnected"),
        ({"bsmall.networks": ["star"]}, "star, which has no entry under bsmall.graphs"),
        ({"bsmall.settings.glyphs": [{"shots": 5}]}, "shots is not a parameter. Did you mean shot"),
        ({"bsmall.settings.glyphs": [{"shot": 1}, {"lr": 0.1}]}, "has two 5way-1shot entries"),
        ({"bsmall.sensors.dropout.kl": 0.1}, "bsmall.sensors.dropout.kl is not a parameter"),
        ({"bsmall.datasets": ["symbols"]}, "symbols, which has no entry under bsmall.settings"),
    ],
)
def test_a_bad_parameter_is_named(tmp_path, changes, message):
    new_project(tmp_path, changes)
    with pytest.raises(ShotlabError, match=message):
        load_plan(tmp_path / "params.yaml")


def test_a_misspelt_name_is_not_also_reported_as_missing(tmp_path):
    with pytest.raises(ShotlabError, match="Did you mean search") as error:
        load_text(tmp_path, DEMO.replace("\nsearch:", "\nserach:"))
    assert "missing" not in str(error.value)


@pytest.mark.parametrize(
    "retyped",
    [
        DEMO.replace("\n", "\r\n"),
        "\ufeff" + DEMO,
        DEMO.replace("lr: 0.001", "lr: 1e-3"),
        DEMO.replace("temperature: 1.0", "temperature: 1"),
    ],
    ids=["crlf", "bom", "exponent", "whole number"],
)
def test_a_file_as_people_save_it_reads_the_same(tmp_path, retyped):
    assert load_text(tmp_path, retyped) == load_text(tmp_path, DEMO)


@pytest.mark.parametrize(
    ("text", "message"),
    [(DEMO + "seeds: [1]\n", 'duplicate key "seeds"'), ("a:\n\tb: 1", "line 2"), ("", "no param")],
    ids=["repeated", "tab", "empty"],
)
def test_a_file_that_is_not_yaml_is_refused(tmp_path, text, message):
    with pytest.raises(ShotlabError, match=message):
        load_text(tmp_path, text)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"evaluate.queries": 80}, r"80 images in glyphs's train split.* needs 81.\n.*evaluate"),
        ({"search.episode.shot": 35}, r"40 images in each half of .*\n.*under search"),
        ({"tune.space": {"episode.shot": {"low": 1, "high": 35}}}, r"under tune.space"),
        ({"bsmall.classification.queries": 80}, r"80 images .*\n.*bsmall.settings.glyphs"),
        ({"validation.way": 9}, r"8 classes in glyphs's val split"),
        ({"evaluate.oracle.extra_images": 71}, r"71 extra images needs 81"),
    ],
)
def test_an_impossible_episode_is_refused_before_there_is_any_data(tmp_path, changes, message):
    with pytest.raises(ShotlabError, match=message):
        check_episodes(plan_of(new_project(tmp_path, changes)))


def test_a_section_may_be_left_out_until_a_listed_method_needs_it(tmp_path):
    unused = "search tune controllers tune_controllers ablate transfer features bsmall best"
    drop_sections(new_project(tmp_path, ONLY_BASELINES), *unused.split())
    assert [stage.name for stage in plan_of(tmp_path)] == ["download", "pretrain", "evaluate"]
    edit_params(tmp_path, {"methods.main": ["dag_all_ops"]})
    with pytest.raises(ShotlabError, match="search is missing, and a listed method needs it"):
        plan_of(tmp_path)


def test_a_built_in_row_keeps_its_meaning_unless_its_entry_names_a_model(tmp_path):
    entries = {"metadapt": {"episodes": 3}, "flip": {"model": "search", "val_episodes": 77}}
    new_project(tmp_path, MAIN_PATH | {"evaluate.learners": entries})
    rows = {one.method.name: one for stage in plan_of(tmp_path) for one in stage.scorings}
    assert [rows[name].method.params["flip"] for name in entries] == [True, False]
    assert [rows[name].runs[0].recipe.name for name in entries] == ["controllers", "search"]
    assert rows["metadapt"].counts["test"] == 3
    assert rows["flip"].counts["val"] == 77 != rows["resnet12"].counts["val"]


def test_a_rate_that_a_plug_in_sets_is_left_out_of_its_study(tmp_path):
    new_project(tmp_path, {"plugins.controllers.set_controllers.training": {"lr": 0.25}})
    (study,) = (stage.run for stage in plan_of(tmp_path) if stage.name == "controller_tune")
    assert (study.params.lr, study.study_params.trials) == (0.25, 0)
