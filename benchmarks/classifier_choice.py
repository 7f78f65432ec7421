"""Which rule should set α, and whether a meta-trained controller beats it.

There are six domains: five sets of classifier_images.py, and everyday objects from CIFAR-FS's
validation classes. Each is left out in turn. On the other five, the rule's constants are chosen
and the controllers are trained. All are then scored on new draws of the domain that was left out.

A rule is chosen by its mean accuracy, among those that cost no domain more than MOST_LOSS beside
DINOv2's output alone. A controller has weights to ship and knows only these two models, so it
replaces the rule only if its mean is MARGIN higher.

The upper end of the estimate's interval is set likewise: by the least of DISCOUNTS at which 95% of
the intervals hold the accuracy on the other images. No other benchmark uses these draws.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import torch
from classifier_sets import (
    FIRST_SETS,
    Pool,
    balanced,
    cifar_images,
    default_reader,
    examples_of,
    pool_of,
    real_pools,
)
from torch import Tensor, nn
from torch.nn import functional as F

from shotlab.classifier.fitting.folds import Labelled
from shotlab.classifier.fitting.measurement import share_and_count
from shotlab.classifier.layered.mixing import cross_validate, fit_mix, fold_interval
from shotlab.heads import kernel_mix
from shotlab.heads.kernel_mix import Evidence, Rule, Task

SHOTS, DRAWS, QUERIES = (1, 2, 5, 10), 48, 10
SHARPNESSES, POWERS = (2, 3, 4, 6, 8), (0, 0.5, 1, 1.5, 2)
MOST_LOSS, MARGIN = 1.5, 0.5
MEASURED_SHOTS, MEASURED_DRAWS, DISCOUNTS = (3, 5, 10), 24, (1, 1.5, 2, 2.5, 3, 4, 6)
STEPS, BATCH = 80, 6
CHOOSING, SCORING = 1, 2


@dataclass(frozen=True)
class Episodes:
    """`kernels` is (draws, parts, support and then queries, support)."""

    kernels: Tensor
    task: Task
    truth: Tensor
    evidence: Evidence
    statistics: Tensor

    def logits(self, alpha: Tensor, draws: slice = slice(None)) -> Tensor:
        """`kernel_mix.ridge`, from the kernels."""
        mixed = torch.einsum("dp,dpij->dij", alpha, self.kernels[draws])
        count = mixed.shape[-1]
        penalty = kernel_mix.RIDGE / (count**0.5 * self.task.weights)
        dual = torch.linalg.solve(mixed[:, :count] + penalty.diag(), self.task.targets[None])
        return mixed[:, count:] @ dual

    def accuracy(self, alpha: Tensor) -> float:
        weights = 1 / self.truth.bincount()[self.truth]
        right = self.logits(alpha).argmax(-1) == self.truth
        return 100 * float((right * weights).sum(1).mean() / weights.sum())


def episodes(pool: Pool, shots: int, way: int, seed: int) -> Episodes:
    generator, sizes = np.random.default_rng([seed, shots]), default_reader().sizes
    kernels, evidence = [], []
    for _ in range(DRAWS):
        taken, rest = pool.draw(shots, generator)
        classes = np.sort(generator.permutation(pool.numbers)[:way])
        taken = taken[np.isin(pool.labels[taken], classes)]
        rest = generator.permutation(rest)
        rest = np.concatenate([rest[pool.labels[rest] == k][:QUERIES] for k in classes])
        labels, truth = (torch.tensor(classes.searchsorted(pool.labels[r])) for r in (taken, rest))
        support, task = pool.features[taken], Task.of(labels, way)
        offsets = pool.features[np.r_[taken, rest]] - kernel_mix.centre_of(support, task)
        parts = kernel_mix.unit_parts(offsets, sizes).split(sizes, 1)
        kernels.append(torch.stack([part @ part[: len(taken)].T for part in parts]))
        evidence.append(kernel_mix.evidence(support, task, sizes))
    found, stacked = Evidence(*map(torch.stack, zip(*evidence, strict=True))), torch.stack(kernels)
    return Episodes(stacked, task, truth, found, statistics(stacked, found, shots))


def statistics(kernels: Tensor, evidence: Evidence, shots: int) -> Tensor:
    """What a controller sees of each part: (draws, parts, statistics)."""
    count, parts = kernels.shape[-1], default_reader().parts
    pairs = kernels[:, :, :count][..., ~torch.eye(count, dtype=torch.bool)]
    shapes = F.normalize(pairs - pairs.mean(-1, keepdim=True), dim=-1)
    agreement = (shapes * shapes.mean(1, keepdim=True)).sum(-1)
    separation, spread = evidence.separation, evidence.spread.log() / 3
    measured = [separation, separation / shots**0.5, spread, spread / shots, agreement]
    measured += [3 * pairs.std(-1), spread[:, :1].expand_as(spread)]
    models = torch.tensor([model for model, _ in parts])
    depth = torch.stack(
        [(models[: n + 1] == m).sum() / (models == m).sum() for n, m in enumerate(models)]
    )
    poolings = ("output", "token", "mean", "maximum", "deviation")
    kinds = torch.tensor([[name.endswith(how) for how in poolings] for _, name in parts])
    fixed = torch.column_stack([models, depth, kinds]).expand(len(kernels), -1, -1)
    return torch.cat([torch.stack(measured, -1), fixed], -1)


def chosen_rule(training: dict[tuple[str, int], Episodes]) -> Rule:
    def best(rules: list[Rule], lone: bool) -> Rule:
        def merit(rule: Rule) -> tuple[bool, float]:
            gains = {
                key: one.accuracy(one.evidence.alpha(rule)) - one.accuracy(output_alone(one))
                for key, one in training.items()
                if (key[1] == 1) == lone
            }
            by_domain = pd.Series(gains).groupby(level=0).mean()
            return by_domain.min() >= -MOST_LOSS, by_domain.mean()

        return max(rules, key=merit)

    paired = best([Rule(*values) for values in product(SHARPNESSES, POWERS)], lone=False)
    return best([paired._replace(lone_power=power) for power in POWERS], lone=True)


def trained_controller(training: list[Episodes], hidden: int) -> nn.Module:
    """It adds to the logits of α that separation alone gives, and starts by adding nothing."""
    torch.manual_seed(0)
    width = training[0].statistics.shape[-1]
    layers = [nn.Linear(width, hidden), nn.Tanh()] if hidden else []
    controller = nn.Sequential(*layers, last := nn.Linear(hidden or width, 1))
    nn.init.zeros_(last.weight)
    scales = torch.full([len(training)], 1.7, requires_grad=True)
    optimiser = torch.optim.Adam([*controller.parameters(), scales], 0.01 if hidden else 0.04)
    for step in range(STEPS):
        optimiser.zero_grad()
        draws = slice(first := step * BATCH % DRAWS, first + BATCH)
        for one, scale in zip(training, scales.unbind(), strict=True):
            logits = scale.exp() * one.logits(controlled(controller, one)[draws], draws)
            F.cross_entropy(logits.mT, one.truth.expand(BATCH, -1)).backward()
        optimiser.step()
    return controller.requires_grad_(False)


def controlled(controller: nn.Module, one: Episodes) -> Tensor:
    return (6 * one.evidence.separation + controller(one.statistics)[..., 0]).softmax(-1)


def output_alone(one: Episodes) -> Tensor:
    return torch.eye(one.kernels.shape[1])[0].expand(DRAWS, -1)


def intervals_that_hold(pool: Pool, way: int) -> pd.Series:
    """Their share, for each discount."""
    sizes, holds = default_reader().sizes, []
    for shots in MEASURED_SHOTS:
        generator = np.random.default_rng([CHOOSING, shots])
        for _ in range(MEASURED_DRAWS):
            classes = np.sort(generator.permutation(pool.numbers)[:way])
            taken, rest = (r[np.isin(pool.labels[r], classes)] for r in pool.draw(shots, generator))
            data = Labelled(classes.searchsorted(pool.labels[taken]), np.arange(len(taken)), way)
            measured = cross_validate(pool.features[taken], sizes, data)[1]
            mix = fit_mix(pool.features[taken], sizes, data)
            found = classes[mix.logits(pool.features[rest], sizes).argmax(1)]
            true = balanced(found == pool.labels[rest], pool.labels[rest])
            claims = [
                fold_interval(*share_and_count(measured.right, measured.data), d) for d in DISCOUNTS
            ]
            holds.append([low <= true <= high for _, low, high in claims])
    return pd.DataFrame(holds, columns=DISCOUNTS).mean()


def choose_discount(pools: dict[str, Pool], ways: dict[str, int]) -> None:
    table = pd.DataFrame({name: intervals_that_hold(pools[name], ways[name]) for name in pools})
    print(f"\nIntervals that hold, by discount\n\n{table.assign(all=table.mean(axis=1)).round(3)}")
    for name in [*pools, None]:
        enough = table.drop(columns=name or []).mean(axis=1) >= 0.95
        print(f"Without {name}: {min(table.index[enough], default=None)}")


def main() -> None:
    pools = dict(real_pools(FIRST_SETS))
    pools["objects"] = pool_of("cifar-val", lambda: examples_of(cifar_images("val", 20)))
    ways = {name: 5 if name == "objects" else len(pool.classes) for name, pool in pools.items()}
    choosing = {(n, s): episodes(pools[n], s, ways[n], CHOOSING) for n, s in product(pools, SHOTS)}
    rows = []
    for name in pools:
        training = {key: one for key, one in choosing.items() if key[0] != name}
        rule, others = chosen_rule(training), list(training.values())
        print(f"Without {name}: {rule}", flush=True)
        settings = {
            "output alone": output_alone,
            "even mix": lambda one: one.evidence.alpha(Rule(0, 0, 0)),
            "separation alone": lambda one: one.evidence.alpha(Rule(8, 0, 0)),
            "rule": lambda one, rule=rule: one.evidence.alpha(rule),
            "linear controller": partial(controlled, trained_controller(others, 0)),
            "two-layer controller": partial(controlled, trained_controller(others, 16)),
            "rule as shipped": lambda one: one.evidence.alpha(),
        }
        for shots in SHOTS:
            one = episodes(pools[name], shots, ways[name], SCORING)
            rows += [(how, name, shots, one.accuracy(f(one))) for how, f in settings.items()]
    table = pd.DataFrame(rows, columns=["α", "domain", "shots", "accuracy"])
    for columns in ("domain", "shots"):
        means = table.pivot_table("accuracy", "α", columns, sort=False, margins=True)
        print(f"\n{means.iloc[:-1].round(1).to_markdown()}")
    means = table.groupby("α").accuracy.mean()
    lead = means.filter(like="controller").max() - means["rule"]
    print(f"\nThe better controller leads by {lead:.2f}, and needs {MARGIN}.")
    print(f"On all six domains: {chosen_rule(choosing)}")
    choose_discount(pools, ways)


if __name__ == "__main__":
    main()
