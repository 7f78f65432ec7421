"""B-SMALL's claims."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from shotlab.evaluation.claim import Check, Claim, Task
from shotlab.methods.bsmall.section import SINUSOID
from shotlab.report.bsmall import checks, models
from shotlab.report.bsmall.models import ERROR, PLAIN, Entry
from shotlab.report.bsmall.published import IMAGES, QUOTED_MAML, SINUSOIDS, TABLE, Row
from shotlab.report.results import Results, Setting
from shotlab.report.statistics import Estimate, over_seeds
from shotlab.report.table import divergence

PRIMARY = {"cifar_fs": [(5, 1), (5, 5)]}
# The smallest differences that matter: in a loss, and in an error as a percentage of it.
SMALL_LOSS, SMALL_SHARE = 0.01, 5


def _caveats(results: Results, setting: Setting, claim: Claim) -> str:
    """The layers that the method has lost, and the tasks on which either side diverged."""
    notes, names = [results.warning(setting, claim.method)], (claim.method, claim.baseline)
    for name in names:
        if count := divergence(results.mean(setting.of(ERROR), name)):
            notes.append(f"{name} {count}")
    if models.few_diverged(results.paired(setting.of(ERROR), "test", *filter(None, names))):
        notes.append("by median errors")
    if claim.effect is _smaller_gap and (gain := _smaller_gap(results, setting, claim)):
        ours, theirs = (results.mean(setting.of("loss"), name, "val") for name in names)
        if gain.mean > 0 and ours and theirs and ours.mean > theirs.mean:
            notes.append("underfitting: its validation loss is higher")
    return "; ".join(filter(None, notes))


def _lower_error(results: Results, setting: Setting, claim: Claim) -> Estimate | None:
    return models.reduction(results, setting.of(ERROR), claim.method, claim.baseline)


def _sparsity_falls(results: Results, setting: Setting, claim: Claim) -> Estimate | None:
    both = setting._replace(shot=1), setting
    one, more = (models.prunable(results, each, claim.method) for each in both)
    return over_seeds([one[seed] - more[seed] for seed in one if seed in more])


def _smaller_gap(results: Results, setting: Setting, claim: Claim) -> Estimate | None:
    """The gap is training minus validation, which for a loss is negative."""
    if claim.metric == "loss":
        return results.gap_difference(setting, claim.method, claim.baseline)
    return results.gap_difference(setting.of("accuracy"), claim.baseline, claim.method)


_claim = partial(Claim, note=_caveats)


def claims(results: Results) -> Iterator[Claim]:
    for dataset in sorted(TABLE, key=TABLE.__getitem__):
        yield from _of_table(results, dataset)
    yield from _of_sinusoids()
    for pair in models.other_recipes(results):
        yield from _of_other_recipe(results, *pair)
    for pair in models.pairs(little := models.on_little_data(results), "classes", "images"):
        yield from _of_overfitting(*pair, little)
    for ours, theirs in models.pairs(models.pruned_entries(results), "sparsity"):
        if sparsity := ours.model.sparsity:
            words = f"At {sparsity:g}% sparsity, B-SMALL beats MAML pruned and retrained"
            yield _of_variants(words, ours, theirs, checks.retrained(theirs.name))


def _fair(method: str = "bsmall", baseline: str = "maml") -> list[Check]:
    pair = method, baseline
    return [checks.equal_steps(*pair), checks.equal_tuning(*pair), checks.sigma_moved(method)]


def _trained(results: Results, setting: Setting, method: str) -> Check:
    """That a MAML is near the quoted one or, where none is comparable, has stopped improving."""
    dataset = setting.dataset
    quoted = setting[:3] in QUOTED_MAML and models.has_size(results, dataset, dataset)
    return checks.near_published(method) if quoted else checks.flattened(method)


def _of_table(results: Results, dataset: str) -> Iterator[Claim]:
    def figures(of: Callable[[Row, Row], float | None], least: int = 1) -> dict[Task, float | None]:
        """`of` gets each published row from `least` shots on, and that of its way at 1 shot."""
        rows = {key[1:]: row for key, row in IMAGES.items() if key[0] == dataset}
        return {task: of(row, rows[task[0], 1]) for task, row in rows.items() if task[1] >= least}

    where = (ours := models.in_place_of(results, dataset)), TABLE[dataset]
    sparse = [checks.sigma_moved("bsmall"), checks.SETTLED]
    # fmt: off
    for task, gain in figures(lambda row, _: row.gain).items():
        yield _claim("bsmall_vs_maml", "B-SMALL beats MAML", "bsmall", "maml", *where, {task: gain},
                     checks=[*_fair(), _trained(results, Setting(ours, *task), "maml")],
                     primary=PRIMARY.get(dataset, ()))
    yield _claim("bsmall_sparsity", "Pruning costs B-SMALL no accuracy", "bsmall",
                 "bsmall_unpruned", *where, figures(lambda *_: 0),
                 checks=[*sparse, checks.MEASURED])
    yield _claim("bsmall_sparsity_falls", "B-SMALL is less sparse at 5 shots than at 1", "bsmall",
                 "", *where, figures(lambda row, first: first.sparsity - row.sparsity, 2),
                 "sparsity", checks=[checks.equal_steps("bsmall", "bsmall", 1), *sparse],
                 effect=_sparsity_falls)
    yield _claim("bsmall_smaller_gap", "B-SMALL has a smaller gap in loss than MAML", "bsmall",
                 "maml", ours, "Fig. 2", figures(lambda *_: None), "loss", SMALL_LOSS,
                 checks=[*_fair(), checks.overfits("maml")], effect=_smaller_gap)
    # fmt: on


def _of_sinusoids() -> Iterator[Claim]:
    ratios = {k: row["bsmall"][-1] / row["maml"][-1] for k, row in SINUSOIDS.items()}
    gains = {(0, k): round(100 * (1 - ratio), 1) for k, ratio in ratios.items()}
    # fmt: off
    yield _claim("bsmall_vs_maml", "B-SMALL has a lower error than MAML", "bsmall", "maml",
                 SINUSOID, "Table 3", gains, "mse_reduction", SMALL_SHARE,
                 checks=[*_fair(), checks.LOW_ERROR], effect=_lower_error)
    yield _claim("bsmall_sparsity", "Pruning costs B-SMALL no accuracy", "bsmall",
                 "bsmall_unpruned", SINUSOID, "§4.1", {(0, 10): 0}, "mse_reduction", SMALL_SHARE,
                 checks=[checks.sigma_moved("bsmall"), checks.SETTLED, checks.MEASURED],
                 effect=_lower_error)
    # fmt: on


def _of_other_recipe(results: Results, ours: Entry, theirs: Entry) -> Iterator[Claim]:
    names = f", as {theirs.name} and {ours.name}"
    trained = _trained(results, ours.setting, theirs.name)
    claim = _of_variants(f"B-SMALL beats MAML{names}", ours, theirs, trained)
    if paper := models.published_rows(results).get(ours.setting):
        table = next(TABLE[d] for d in TABLE if models.in_place_of(results, d) == ours.dataset)
        claim = replace(claim, source=table, published={ours.setting[1:3]: paper.gain})
    yield claim
    words = f"B-SMALL has a smaller gap in loss than MAML{names}"
    claim = _of_variants(words, ours, theirs, checks.overfits(theirs.name))
    claim = replace(claim, name=f"{claim.name}_smaller_gap", source="Fig. 2")
    yield replace(claim, metric="loss", margin=SMALL_LOSS, effect=_smaller_gap)


def _of_overfitting(ours: Entry, theirs: Entry, little: list[Entry]) -> Iterator[Claim]:
    pairs = models.pairs([ours, *little], "classes", "images")
    plain = next((b for a, b in pairs if a == ours and b.regulariser == PLAIN), theirs)
    rival = "MAML" if theirs.regulariser == PLAIN else f"MAML with {theirs.regulariser}"
    words, overfits = f"On little data, B-SMALL beats {rival}", checks.overfits(plain.name)
    yield (claim := _of_variants(words, ours, theirs, overfits))
    if theirs == plain:
        words = "On little data, B-SMALL has a smaller gap in accuracy than MAML"
        name = f"{ours.name}_smaller_gap"
        yield replace(claim, name=name, words=words, metric="gap", effect=_smaller_gap)


def _of_variants(words: str, ours: Entry, theirs: Entry, check: Check) -> Claim:
    names, task = (ours.name, theirs.name), {ours.setting[1:3]: None}
    every = [*_fair(*names), check]
    return _claim("_vs_".join(names), words, *names, ours.dataset, "", task, checks=every)
