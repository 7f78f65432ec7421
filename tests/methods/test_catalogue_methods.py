"""The catalogue's heads and `protonet`, listed in params.yaml."""

import pandas as pd
import pytest
import torch
from projects import ONLY_BASELINES, new_project, plan_of, run_all, run_report

import shotlab
from shotlab.errors import ShotlabError
from shotlab.evaluation.scores import Scores
from shotlab.methods.protonet import Protonet, ProtonetParams

LISTED = ONLY_BASELINES | {
    "methods.main": ["resnet12", "ridge", "tim_short", "protonet"],
    "heads": {"tim_short": {"head": "tim", "steps": 3, "lr": 0.1}},
    "protonet": {
        "steps": 30,
        "validate_every": 30,
        "filters": 16,
        "lr": 0.01,
        "episode": {"shot": 2},
    },
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = new_project(tmp_path_factory.mktemp("lab"), LISTED)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
            patch.delenv(name, raising=False)
        return run_report(run_all(folder))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "branch", "model", "head"),
    [
        ("ridge", "heads", "glyphs/seed-0/pretrain", "ridge"),
        ("tim_short", "heads", "glyphs/seed-0/pretrain", shotlab.heads.get("tim", steps=3, lr=0.1)),
        ("protonet", "protonet", "protonet/glyphs/seed-0/protonet", None),
    ],
    ids=["ridge", "tim_short", "protonet"],
)
def test_the_pipeline_and_a_notebook_give_the_same_scores(lab, method, branch, model, head):
    scores = Scores.load(lab / f"results/demo/{branch}/glyphs/seed-0/scores/{method}.json")
    (series,) = [one for one in scores.series if (one.split, one.shot) == ("test", 5)]
    episodes = shotlab.benchmark(
        "glyphs", split="test", shot=5, queries=5, episodes=len(series.values)
    )
    result = shotlab.evaluate(shotlab.load(lab / "artifacts/demo" / model), episodes, head)
    assert series.values == pytest.approx(result.accuracies, abs=1e-3)
    assert (scores.transductive, scores.parameters) == (method == "tim_short", result.parameters)
    assert method in set(pd.read_csv(lab / "reports/demo/results.csv")["method"])


@pytest.mark.slow
def test_protonet_learns_to_beat_its_start(lab):
    episodes = shotlab.benchmark("glyphs", shot=5, episodes=50)
    trained = shotlab.load(lab / "artifacts/demo/protonet/glyphs/seed-0/protonet")
    start = type(trained)(Protonet(ProtonetParams(filters=16), 16))
    assert shotlab.compare(*(shotlab.evaluate(one, episodes) for one in (trained, start))).low > 10


def test_protonets_logits_are_minus_the_squared_distances():
    network = Protonet(ProtonetParams(filters=8), 32).eval()
    support, query = network(255 * torch.rand(6, 32, 32, 3)).view(2, 1, 3, 8, 2, 2)
    logits = network.head(support, torch.arange(3)[None], query, 3)
    expected = -(query[0, :, None] - support[0]).square().sum((2, 3, 4))
    torch.testing.assert_close(logits[0], expected, atol=0, rtol=1e-4)


def test_a_head_adds_one_stage_and_no_training(tmp_path):
    steps = plan_of(new_project(tmp_path, ONLY_BASELINES | {"methods.main": ["pt_map"]}))
    assert [step.name for step in steps] == ["download", "pretrain", "evaluate_heads"]


def test_a_lab_that_gave_a_heads_name_to_its_own_method_keeps_it(tmp_path):
    own = {"methods.main": ["finetune"], "evaluate.learners.finetune": {"model": "pretrain"}}
    steps = plan_of(new_project(tmp_path, ONLY_BASELINES | own))
    assert [step.name for step in steps] == ["download", "pretrain", "evaluate"]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"tim": {"step": 3}}, 'heads.tim: The head tim has no option "step"'),
        ({"mine": {"steps": 3}}, 'heads.mine: There is no head "mine"'),
    ],
)
def test_a_wrong_entry_is_refused_before_anything_runs(tmp_path, entries, message):
    with pytest.raises(ShotlabError, match=message):
        plan_of(new_project(tmp_path, ONLY_BASELINES | {"heads": entries}))
