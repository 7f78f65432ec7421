"""Run every benchmark for a step or two, on made-up data: `python -m benchmarks.smoke [NAME…]`.

This shows that each still runs, and measures nothing. It needs no network and no peer, and fails
if a file under benchmarks/ was not used.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, nullcontext, redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

HERE = Path(__file__).parent
PEERS = ["qpth", "higher", "easyfsl"]
# The classifier's benchmarks import each other as scripts do, and the tests have the tiny models.
sys.path += [str(HERE), str(HERE.parent / "tests" / "support")]
os.environ.update(HF_HUB_OFFLINE="1", DVC_NO_ANALYTICS="1")
PATCHES = ExitStack()


def shrunk(module: str, **values: object):
    """That module, with these constants or functions in place of its own."""
    PATCHES.enter_context(patch.multiple(found := import_module(module), **values))
    return found


def command(main: Callable[[], object], *words: object) -> None:
    with patch.object(sys, "argv", ["benchmark", *map(str, words)]):
        main()


def lab() -> None:
    """The benchmarks that read a trained lab."""
    from projects import ONLY_BASELINES, new_project, run_all, run_report

    small = {"evaluate.queries": 2, "evaluate.oracle.extra_images": 2, "tune.trials": 0}
    new_project(
        Path(),
        ONLY_BASELINES
        | small
        | {
            "methods.main": ["dag_all_ops", "best"],
            "best": {"glyphs": {"members": ["upright"], "mirror": False}},
        },
    )
    run_report(run_all(Path()))
    import_module("benchmarks.alpha_room").main("search", 2, support_only=False)
    grids = import_module("benchmarks.best_heads").GRIDS
    first = {head: {name: one[:1] for name, one in grid.items()} for head, grid in grids.items()}
    command(shrunk("benchmarks.best_heads", GRIDS=first).main, "--episodes", 2)
    files = {"PARAMS": Path("params.yaml"), "REPORT": Path("reports/demo/best.md")}
    verify = shrunk("benchmarks.best_verify", DATASET="glyphs", MEAN=100, EPISODE=100, **files)
    command(verify.main, "--pack")
    command(verify.main)


def speed() -> None:
    setting = import_module("benchmarks.speed.setting")
    values, images = setting.LAB.values, setting.images
    values["best_members"]["turned"] |= {"batch_size": 6, "widths": [32] * 4}
    values["bsmall"]["classification"] |= {"compiled": False, "width": 4, "tasks_per_step": 1}
    values["bsmall"]["sinusoid"]["training"] |= {"compiled": False, "tasks_per_step": 2}
    shrunk(
        "benchmarks.speed.setting",
        LAB=setting.LAB.model_copy(
            update={"validation": setting.LAB.validation.changed({"episodes": 1})}
        ),
        PRETRAIN=setting.PRETRAIN.changed({"backbone.widths": [2, 2, 4, 4], "batch_size": 8}),
        images=lambda classes, each: images(5, min(each, 44)),
        in_turns=lambda *calls, rounds: [*map(setting.seconds, calls)],
    )
    shrunk("benchmarks.speed.svm", EPISODES=1, FEATURES=64)
    shrunk("benchmarks.speed.pretraining", STEPS=1, SIDE=64)
    shrunk("benchmarks.speed.maml", STEPS=1)
    shrunk("benchmarks.speed.evaluation", EPISODES=2, SAMPLE=2, RUN=2)
    shrunk(
        "benchmarks.speed.growth",
        EPISODES=1,
        ProcessPoolExecutor=lambda *_, **__: ThreadPoolExecutor(1),
    )
    commands = shrunk("benchmarks.speed.commands", ROUNDS=1)
    (main := import_module("benchmarks.speed.__main__")).main(main.NAMES)

    Path("empty/.dvc").mkdir(parents=True)
    Path("empty/.dvc/config").write_text("[core]\nno_scm = true\ncheck_update = false\n")
    Path("empty/dvc.yaml").write_text("stages: {}\n")
    command(commands.main, "empty", "empty")


def heads() -> None:
    from photos import timm_model

    from shotlab.datasets.table import DATASETS

    counts = DATASETS["glyphs"].counts["val"]
    sizes = {"CLASSES": len(counts), "EACH": min(counts.values()), "RESOLUTION": 16}
    shrunk("benchmarks.heads.tasks", DATASET="glyphs", MODEL=timm_model(Path("timm")), **sizes)
    shrunk("benchmarks.heads.peers", WIDTH=96)
    for table in (main := import_module("benchmarks.heads.__main__")).TABLES:
        command(main.main, table, "--episodes", 2, "--sample", 1)


def classifier() -> None:
    from photos import class_folders, shotlab, transformers_model

    from shotlab.classifier.estimator import DEFAULT_MODELS

    models = tuple(str(transformers_model(Path(name))) for name in ("first", "second"))
    PATCHES.enter_context(
        patch.dict(DEFAULT_MODELS, layers=models, linear=models[:1], fast=models[1:])
    )
    shrunk("shotlab.classifier.estimator", FAST_RESOLUTION=32)
    names, good = ["tiles", "aerial"], {"tiles": "MT_Free"}
    shrunk("classifier_images", SOURCES=dict.fromkeys(names), GOOD=good)
    objects = {
        "load_dataset": made_up_objects,
        "CONFUSABLE": {"blobs": [*made_up_objects()[0]["val"].counts][:3]},
    }
    sets = shrunk("classifier_sets", FIRST_SETS=names, **objects)
    for name in names:
        class_folders(sets.RAW / "real" / name, ["MT_Free", "other"], range(16))
    shutil.copytree(
        sets.RAW / "real" / "tiles" / "other", sets.RAW / "outlines" / "tiles" / "other"
    )
    shrunk("classifier_copies", COPIES_A_KIND=1).figures(sets.RAW / "real" / "tiles")
    shrunk("shotlab.classifier.fitting.measurement", OUTER_FOLDS=2)
    shrunk("shotlab.classifier.fitting.selection", FOLDS=2)
    few = {"DRAWS": 2, "SHOTS": (1, 5)}
    grids = {"SHARPNESSES": (2,), "POWERS": (1,), "STEPS": 1, "BATCH": 2, "MEASURED_DRAWS": 1}
    shrunk("classifier_choice", **few, **grids, MEASURED_SHOTS=(3,)).main()
    shrunk("classifier_real", **few).main()
    shrunk("classifier_inspection", DRAWS=2, GOOD_PARTS=5, CUT_PARTS=2).main()
    for module in ("fast", "suggest", "trials", "unequal"):
        shrunk(f"classifier_{module}", DRAWS=2).main()
    shrunk("classifier_objects", POOL=40, UNSEEN=3, SMALL_DRAWS=1, LARGE_DRAWS=1).main()

    def output(words: list[object], **_: object) -> str:
        """What the command prints, from this process. A folder that it repeats is given once."""
        result = shotlab(*dict.fromkeys(words[1:]))
        if result.exit_code:
            raise RuntimeError(result.output) from result.exception
        return result.stdout

    def started(words: list[object], **_: object) -> nullcontext:
        return nullcontext(SimpleNamespace(stdout=7 * output(words).splitlines(), pid=os.getpid()))

    here = SimpleNamespace(run=output, check_output=output, Popen=started, PIPE=subprocess.PIPE)
    timed = shrunk("classifier_speed", STARTS=1, ROUNDS=1, A_ROUND=2, PILE=20)
    # A checkout may lack the earlier commit, so this one stands in for it.
    tiny = partial(timed.command, timed.SOURCE)
    shrunk(
        "classifier_speed",
        earlier_source=lambda _: None,
        command=lambda _, *words: tiny(*words, *["--model", models[0]] * (words[0] == "fit")),
    ).line(Path(tempfile.mkdtemp(dir=".")))
    shrunk("classifier_speed", subprocess=here)
    for part in timed.PARTS[1:]:
        part(Path(tempfile.mkdtemp(dir=".")))


def made_up_objects(*_: object) -> tuple[dict[str, object], str]:
    """Twenty classes in place of each split of CIFAR-FS."""
    from helpers import blobs

    return dict.fromkeys(["val", "test"], blobs(20, 40)), ""


PARTS = {part.__name__: part for part in (lab, speed, heads, classifier)}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(PARTS):
        sys.exit(f"There is no part {min(unknown)}. Choose from {', '.join(PARTS)}.")
    if absent := [peer for peer in PEERS if not find_spec(peer)]:
        print(f"Skipping the side of {', '.join(absent)}, which `make benchmark` installs.")
    for name in names or PARTS:
        started, printed = time.process_time(), io.StringIO()
        try:
            with (
                tempfile.TemporaryDirectory() as folder,
                chdir(folder),
                PATCHES,
                redirect_stdout(printed),
                redirect_stderr(printed),
            ):
                PARTS[name]()
        except BaseException:
            print(printed.getvalue())
            raise
        print(f"{name}: ran in {time.process_time() - started:.0f} s of CPU", flush=True)
    used = {Path(vars(one).get("__file__") or "") for one in [*sys.modules.values()]}
    if not names and (left := sorted({*HERE.rglob("*.py")} - used)):
        sys.exit(f"{left[0]} was not run. Add it to {Path(__file__).name}.")


if __name__ == "__main__":
    main(sys.argv[1:])
