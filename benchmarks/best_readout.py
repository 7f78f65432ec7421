"""What each part of `best` adds, on validation classes. Run it where `best_member` has run."""

import argparse
from functools import cache
from itertools import product

import numpy as np
import optuna
import torch
from tabulate import tabulate
from torch import Tensor, nn

from shotlab.core.lab import Lab
from shotlab.core.memory import keep_freed_memory
from shotlab.data.episodes import Episodes, sample_episodes
from shotlab.data.params import EpisodeShape
from shotlab.errors import ShotlabError
from shotlab.heads.head import Head
from shotlab.methods.best.network import Ensemble, head_of, turned_maps
from shotlab.methods.best.params import BestParams, ResemblanceParams, View
from shotlab.methods.best.recipe import BEST, ReadoutRecipe
from shotlab.methods.best.views import views
from shotlab.pipeline.run.failures import plain_errors
from shotlab.report.statistics import estimate
from shotlab.report.table import interval
from shotlab.training.device import Hardware

EPISODES, TRAIN_PER_CLASS, VAL_PER_CLASS = 1000, 50, 150
EVERYWHERE, NOTHING = 1e3, 1e-12  # A width and a weight, which must be finite and positive.
STAGES, RESEMBLANCES, PRIORS = ("middle", "last"), (0.08, 0.15, 0.3, 1.2), (0.0, 2.0, 8.0)


class Bench:
    """Each view of each image meets each member once."""

    def __init__(self, dataset: str | None = None) -> None:
        keep_freed_memory()
        self.lab, self.hardware = Lab.read(), Hardware()
        if not (listed := [*self.lab.at(BEST, {})]):
            raise ShotlabError(f"params.yaml has no data set under {BEST}. Add an entry for one.")
        if dataset not in [None, *listed]:
            raise ShotlabError(f"{dataset} is not under {BEST}. Name one of {', '.join(listed)}.")
        self.recipe = ReadoutRecipe(self.lab, dataset or listed[0], self.lab.seeds[0])
        self.written = self.recipe.params
        self.shapes = [*map(self.lab.protocol.shape, self.lab.protocol.shots)]
        self.train = self.recipe.images.sample(TRAIN_PER_CLASS)
        self.val = self.recipe.split("val").sample(VAL_PER_CLASS)
        self.images = torch.tensor(np.concatenate([self.train.images, self.val.images]))
        self.maps, self.episodes = cache(self._maps), cache(self._episodes)
        self.resemblance = cache(self._resemblance)

    def _maps(self, name: str, turn: int, view: View, mirror: bool) -> Tensor:
        member = self.hardware.place(self.recipe.member(name).load())
        member.stem.compiled = member.params.compiles(self.hardware)

        def of(images: Tensor) -> Tensor:
            return turned_maps(member.stem, [*views(images, [view], mirror)][-1], turn)

        return self.hardware.in_batches(of, self.images)

    def _episodes(self, shape: EpisodeShape) -> Episodes:
        return sample_episodes(self.val.rows, shape, shape.shot, range(EPISODES))

    def _resemblance(self, name: str, turn: int, params: ResemblanceParams) -> dict[str, Tensor]:
        """What the stage `best` would learn. Its weight plays no part in that."""
        alone = BestParams(members=[name], turns={name: [turn]}, mirror=False, resemblance=params)
        return self.recipe.fitted(alone).stem.resemblance.state_dict()

    def products(self, params: BestParams) -> Tensor:
        """Of every pair of validation images' features."""
        seen = [*product(params.views, [False, True][: 1 + params.mirror])]
        readings = [(params.members[member], turn) for member, turn in params.readings]
        widths = [self.recipe.member(name).params.widths for name in params.members]
        ensemble, count = Ensemble(params, widths).eval(), len(self.train.images)
        if params.resemblance:
            learnt = self.resemblance(*readings[0], params.resemblance.changed({"weight": 1.0}))
            ensemble.resemblance.load_state_dict(learnt)
        sums = [sum(self.maps(*reading, *one) for one in seen) for reading in readings]
        maps = torch.cat(sums, 1) / len(seen)
        ensemble.fit(maps[:count].split(ensemble.channels, 1), torch.tensor(self.train.labels))
        features = torch.cat(ensemble.read(maps[count:].split(ensemble.channels, 1)), 1)
        return features @ features.T

    def task(self, gram: Tensor, shape: EpisodeShape) -> tuple[Tensor, Tensor, Tensor]:
        """An episode's images span few dimensions, and the heads need only their products."""
        episodes = self.episodes(shape)
        rows = torch.tensor(np.hstack([episodes.support, episodes.query]))
        products = gram[rows[:, :, None], rows[:, None]] + 1e-3 * torch.eye(rows.shape[1])
        support, query = torch.linalg.cholesky(products).tensor_split([shape.way * shape.shot], 1)
        return support, torch.tensor(episodes.support_labels), query

    def scored(self, logits: Tensor, shape: EpisodeShape) -> np.ndarray:
        return 100 * (logits.argmax(2).numpy() == self.episodes(shape).query_labels).mean(1)

    def accuracies(self, params: BestParams, head: nn.Module | None = None):
        """(shots, episodes)."""
        gram, head = self.products(params), head or head_of(params)
        return np.stack([self.scored(head(*self.task(gram, s), s.way), s) for s in self.shapes])


def tuned(bench: Bench, trials: int) -> BestParams:
    def score(trial: optuna.Trial) -> float:
        trial.suggest_float("middle.weight", 0.1, 2, log=True)
        if bench.written.resemblance:
            trial.suggest_float("resemblance.weight", 0.05, 2, log=True)
        for stage in STAGES:
            trial.suggest_float(f"{stage}.focus", 0.8, 4, log=True)
            trial.suggest_float(f"{stage}.blur", 0.4, 3, log=True)
            trial.suggest_float(f"{stage}.whitening", 0, 0.5)
        return bench.accuracies(bench.written.changed(trial.params)).mean()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(score, trials)
    print({name: round(value, 2) for name, value in study.best_params.items()}, end="\n\n")
    return bench.written.changed(study.best_params)


def changed(params: BestParams) -> dict[str, BestParams]:
    """The recipe with one part changed, by the name of its row."""

    def with_both(**changes: float) -> BestParams:
        return params.changed(dict.fromkeys(STAGES, changes))

    def with_(**changes: object) -> BestParams:
        return params.model_copy(update=changes)

    first, *_ = members = params.members
    return {
        **{
            f"Without `{name}`": with_(members=others)
            for name in members
            if (others := [other for other in members if other != name])
        },
        "Read upright only": with_(turns={}),
        "No zoomed copy": with_(views=["whole"]),
        "A zoomed copy too": with_(views=[*dict.fromkeys([*params.views, "zoomed"])]),
        "No mirror images": with_(mirror=False),
        f"One pass of `{first}`": with_(members=[first], turns={}, views=["whole"], mirror=False),
        "Only the last stage's maps": params.changed({"middle.weight": NOTHING}),
        "Plain mean pooling": with_both(focus=EVERYWHERE, blur=EVERYWHERE),
        "No whitening": with_both(whitening=0.0),
        "No resemblance": with_(resemblance=None),
        **{
            f"Resemblance at {one}": params.changed({"resemblance": {"weight": one}})
            for one in RESEMBLANCES
        },
        **{f"A centre prior of {one:g}": with_(centre_prior=one) for one in PRIORS},
        "Prototypes": with_(ridge=None),
    }


@torch.no_grad()
def main(bench: Bench, trials: int) -> None:
    params = tuned(bench, trials) if trials else bench.written

    whole = bench.accuracies(params)
    variants = {
        name: bench.accuracies(other) for name, other in changed(params).items() if other != params
    }
    variants["The SVM head"] = bench.accuracies(
        params, head=Head("svm", normalise=True, prior=params.centre_prior)
    )
    rows = [["All of it", *(interval(estimate(shot[None])) for shot in whole)]]
    for name, found in variants.items():
        rows.append([name, *(interval(estimate(shot[None]), "+") for shot in found - whole)])
    header = ["", *(f"{shape.shot}-shot" for shape in bench.shapes)]
    print(tabulate(rows, header, "pipe", disable_numparse=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=0, help="tune the readout first")
    parser.add_argument("--dataset", help=f"one under {BEST}; by default the first")
    arguments = parser.parse_args()
    with plain_errors():
        main(Bench(arguments.dataset), arguments.trials)
