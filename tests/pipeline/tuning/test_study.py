import math
import multiprocessing
import os
import signal
import time

import optuna
import psycopg
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from server import free_port
from services import postgres

from shotlab.core.space import StudyParams
from shotlab.errors import DivergedError, ShotlabError
from shotlab.pipeline.tuning.stores import open_store
from shotlab.pipeline.tuning.study import SharedStudy, first_number, importances, winner

WRITTEN = {"lr": 0.001, "alpha_lr": 0.0003, "episode.shot": 5, "schedule": "constant"}
RATE = {"low": 1e-4, "high": 1.0, "log": True}


@pytest.fixture(scope="module")
def database():
    with postgres() as url:
        yield url


@pytest.fixture(params=["journal", "postgres"])
def either_store(request, monkeypatch):
    """An empty database's address, or None for the journal."""
    if request.param == "journal":
        return None
    with psycopg.connect(url := request.getfixturevalue("database")) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    monkeypatch.setenv("OPTUNA_STORAGE", url)
    return url.replace("postgresql", "postgresql+psycopg")


def study_of(folder, trials, space=None, startup=5):
    params = {"trials": trials, "startup_trials": startup, "steps": 1, "validate_every": 1}
    params["space"] = space or {"lr": RATE, "alpha_lr": RATE}
    return SharedStudy(
        open_store(folder / "optuna.log"), "study", StudyParams.model_validate(params), WRITTEN
    )


def bowl(trial):
    """Highest at lr = 0.1 and alpha_lr = 0.01, and far steeper in lr."""
    lr, alpha_lr = (math.log10(trial.params[name]) for name in ("lr", "alpha_lr"))
    return -4 * (lr + 1) ** 2 - (alpha_lr + 2) ** 2


def values(trials):
    return [tuple(trial.params.values()) for trial in trials]


def spawned(target, *arguments):
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments)
    process.start()
    return process


def die_in_the_third_trial(folder):
    def objective(trial):
        if trial.number == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        return bowl(trial)

    study_of(folder, 8).run(objective)


def work_beside_another(folder, home):
    def objective(trial):
        trial.set_user_attr("process", os.getpid())
        (folder / f"{os.getpid()}.started").touch()
        deadline = time.monotonic() + 180
        while len(list(folder.glob("*.started"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return bowl(trial)

    assert len(study_of(home, 10).run(objective)) == 10


@pytest.mark.slow
def test_the_study_finds_the_optimum_of_a_known_objective(tmp_path):
    trials = study_of(tmp_path, 60).run(bowl)
    assert trials[0].params == {"lr": 0.001, "alpha_lr": 0.0003}
    best = winner(trials).params
    assert math.log10(best["lr"]) == pytest.approx(-1, abs=0.15)
    assert math.log10(best["alpha_lr"]) == pytest.approx(-2, abs=0.3)
    shares = importances(trials)
    assert shares["lr"] > shares["alpha_lr"]


def test_raising_the_number_of_trials_extends_the_study(tmp_path):
    called = []
    for count in (3, 8, 8, 4):
        trials = study_of(tmp_path / "a", count).run(lambda t: called.append(t.number) or bowl(t))
        assert values(trials) == values(study_of(tmp_path / f"b{count}", count).run(bowl))
        assert len(set(values(trials))) == count
    assert called == list(range(8))


@pytest.mark.slow
@pytest.mark.usefixtures("either_store")
def test_a_killed_study_redoes_the_lost_trial_and_repeats_no_other(tmp_path, monkeypatch):
    process = spawned(die_in_the_third_trial, tmp_path / "killed")
    process.join()
    assert process.exitcode == -signal.SIGKILL

    called, study = [], study_of(tmp_path / "killed", 8)
    trials = study.run(lambda trial: called.append(trial) or bowl(trial))
    monkeypatch.delenv("OPTUNA_STORAGE", raising=False)
    undisturbed = values(study_of(tmp_path / "whole", 8).run(bowl))
    assert values(trials) == undisturbed
    assert values(called) == undisturbed[2:]
    assert [t.state.name for t in study.study.trials].count("COMPLETE") == 8
    assert study.study.trials[2].state.name == "FAIL"


@pytest.mark.slow
def test_two_processes_share_a_study_that_optunas_own_tools_open(tmp_path, either_store):
    homes = [tmp_path / "a", tmp_path / "b"] if either_store else [tmp_path, tmp_path]
    for process in [spawned(work_beside_another, tmp_path, home) for home in homes]:
        process.join()
        assert process.exitcode == 0
    storage = either_store or JournalStorage(JournalFileBackend(str(tmp_path / "optuna.log")))
    trials = optuna.load_study(study_name="study", storage=storage).trials
    assert [trial.state.name for trial in trials] == ["COMPLETE"] * 10
    assert len(set(values(trials))) == 10
    assert len({trial.user_attrs["process"] for trial in trials}) == 2


def test_a_trial_below_the_median_is_pruned_and_cannot_win(tmp_path):
    def objective(trial):
        trial.report(bowl(trial), 1)
        if trial.should_prune():
            raise optuna.TrialPruned
        return bowl(trial) - 100

    trials = study_of(tmp_path, 15, startup=2).run(objective)
    assert "PRUNED" in [trial.state.name for trial in trials]
    assert winner(trials).state.name == "COMPLETE"


def test_a_diverged_trial_counts_and_the_study_goes_on(tmp_path):
    def objective(trial):
        raise DivergedError

    trials = study_of(tmp_path, 3).run(objective)
    with pytest.raises(ShotlabError, match="All 3 trials"):
        winner(trials)


def test_the_space_takes_whole_numbers_and_choices(tmp_path):
    space = {"episode.shot": {"low": 1, "high": 9}, "schedule": {"choices": ["constant", "cosine"]}}
    trials = study_of(tmp_path, 12, space).run(lambda trial: trial.params["episode.shot"])
    assert {type(trial.params["episode.shot"]) for trial in trials} == {int}
    assert {trial.params["schedule"] for trial in trials} == {"constant", "cosine"}


def test_a_journal_whose_last_line_was_cut_short_still_opens(tmp_path):
    whole = values(study_of(tmp_path / "whole", 4).run(bowl))
    study_of(tmp_path, 2).run(bowl)
    with (tmp_path / "optuna.log").open("a") as journal:
        journal.write('{"op_code": 4, "worker')
    assert values(study_of(tmp_path, 4).run(bowl)) == whole
    assert values(study_of(tmp_path, 4).run(None)) == whole


def test_a_database_that_cannot_be_used_is_named_without_its_password(tmp_path, monkeypatch):
    for url in (
        f"postgresql://me:secret@127.0.0.1:{free_port()}/studies",
        "me:secret",
        "sqlite://",
    ):
        monkeypatch.setenv("OPTUNA_STORAGE", url)
        with pytest.raises(ShotlabError, match="OPTUNA_STORAGE") as error:
            study_of(tmp_path, 1)
        assert "secret" not in str(error.value)


def test_a_range_with_a_fractional_end_is_not_rounded(tmp_path):
    trials = study_of(tmp_path, 4, {"episode.shot": {"low": 0.5, "high": 9, "log": True}}).run(
        lambda _: 0
    )
    assert any(trial.params["episode.shot"] % 1 for trial in trials)


def test_halving_gives_the_whole_length_to_few_trials_and_finds_the_best(tmp_path):
    lengths = []

    def objective(trial):
        lengths.append(0)
        for step in range(10, 80, 10):
            lengths[-1] = step
            trial.report(bowl(trial), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        lengths[-1] = 80
        return bowl(trial)

    values = {"trials": 16, "steps": 80, "validate_every": 10, "pruner": "halving"}
    params = StudyParams.model_validate(values | {"space": {"lr": RATE, "alpha_lr": RATE}})
    trials = SharedStudy(open_store(tmp_path / "log"), "study", params, WRITTEN).run(objective)
    assert {10, 80} <= set(lengths) <= {10, 20, 40, 80}
    assert winner(trials).number == max(trials, key=bowl).number


@pytest.mark.parametrize("interrupted", range(4))
def test_an_interrupted_halving_study_ends_as_an_unbroken_one_does(tmp_path, interrupted):
    early, final = [0.9, 0.1, 0.2, 0.8, 0.3], [1, 0, 0, 2, 0]
    values = {"trials": 5, "steps": 20, "validate_every": 10, "pruner": "halving"}
    params = StudyParams.model_validate(values | {"space": {"lr": RATE}})

    def run(folder, stop_in=None):
        def objective(trial):
            trial.report(early[first_number(trial)], 10)
            pruned = trial.should_prune()
            if first_number(trial) == stop_in:
                raise KeyboardInterrupt
            if pruned:
                raise optuna.TrialPruned
            return final[first_number(trial)]

        trials = SharedStudy(open_store(folder / "log"), "study", params, WRITTEN).run(objective)
        states = [(first_number(trial), trial.state, trial.params) for trial in trials]
        return first_number(winner(trials)), states

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path / "broken", interrupted)
    resumed, unbroken = run(tmp_path / "broken"), run(tmp_path / "whole")
    assert resumed == unbroken
    assert unbroken[0] == 3
