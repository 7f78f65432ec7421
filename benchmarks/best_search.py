"""Choose `best`'s readout on validation classes. Run it where `best_member` has run."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence

import torch
from ruamel.yaml import YAML

from benchmarks.best_readout import PRIORS, RESEMBLANCES, Bench
from shotlab.methods.best.params import BestParams
from shotlab.methods.best.recipe import BEST
from shotlab.pipeline.run.failures import plain_errors

ROUNDS, LEAST_GAIN = 2, 0.02  # In points of accuracy.


def settings(members: Sequence[str], turned: Sequence[str]) -> Iterator[list[dict]]:
    """The values to try for each setting. Only the `turned` members learnt from turned images."""
    yield [{"resemblance": None}, *({"resemblance": {"weight": one}} for one in RESEMBLANCES)]
    # Resemblance is learnt from the first member.
    yield [{"members": [*dict.fromkeys([first, *members])]} for first in members]
    yield [{"centre_prior": one} for one in PRIORS]
    for name in turned:
        yield [{f"turns.{name}": turns} for turns in ([0], [0, 2], [0, 1, 2])]
    yield [{"views": views} for views in (["whole"], ["whole", "zoomed"])]
    yield [{"middle.weight": one} for one in (0.1, 0.41)]
    yield [{"ridge": one} for one in (1.0, 2.0, 4.0)]


def searched(
    params: BestParams, turned: Sequence[str], score: Callable[[BestParams], float]
) -> BestParams:
    """One setting at a time, from `params`."""
    known: dict[str, float] = {}

    def scored(one: BestParams) -> float:
        if (key := one.model_dump_json()) not in known:
            known[key] = score(one)
        return known[key]

    for values in ROUNDS * [*settings(params.members, turned)]:
        value = max(values, key=lambda value: scored(params.changed(value)))
        if scored(better := params.changed(value)) > scored(params) + LEAST_GAIN:
            print(f"{scored(params):.2f} to {scored(better):.2f} with {value}", file=sys.stderr)
            params = better
    return params


@torch.no_grad()
def main(bench: Bench) -> None:
    turned = [name for name in bench.written.members if bench.recipe.member(name).params.turned]
    params = searched(bench.written, turned, lambda one: bench.accuracies(one).mean())
    (yaml := YAML()).default_flow_style = None
    yaml.dump({bench.recipe.dataset: params.model_dump(exclude_defaults=True)}, sys.stdout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", help=f"one under {BEST}; by default the first")
    with plain_errors():
        main(Bench(parser.parse_args().dataset))
