"""A training step of `best`'s member, with its compiled layers and with torch's."""

import itertools
from collections.abc import Iterator

from benchmarks.speed.setting import LAB, Row, images, in_turns, validation
from shotlab.methods.best.params import MemberParams
from shotlab.methods.best.training import MemberJob


def rows() -> Iterator[Row | str]:
    params = LAB.section("best_members.turned", MemberParams)
    data, numbers = images(60, 20), itertools.count()
    job, plain = (
        MemberJob(data, validation(), params.changed({"compiled": compiled}), 0)
        for compiled in (True, False)
    )
    ours, theirs = in_turns(
        lambda: job.step(next(numbers)), lambda: plain.step(next(numbers)), rounds=7
    )
    yield Row("Step of `best`'s member", "PyTorch's layers", ours, theirs)
    rate = job.operations / params.steps / ours
    yield (
        f"`best`'s member trains on {params.batch_size / ours:.0f} images a second. Direct "
        f"convolutions would need {rate / 1e9:.0f} GFLOP/s for that."
    )
