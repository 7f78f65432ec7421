"""B-SMALL's claims, and their verdicts."""

from collections.abc import Iterator
from dataclasses import replace

from shotlab.pipeline.names import SINUSOID
from shotlab.report.book import Setting
from shotlab.report.bsmall import published
from shotlab.report.bsmall.results import SparseResults, over_seeds
from shotlab.report.findings import Claim, Finding

WORDS = {
    "bsmall_vs_maml": "B-SMALL beats MAML",
    "bsmall_sparsity": "B-SMALL is sparse",
    "bsmall_sparsity_falls": "B-SMALL is less sparse at 5 shots than at 1",
    "bsmall_smaller_gap": "B-SMALL has a smaller gap in loss than MAML",
}


def findings(results: SparseResults) -> list[Finding]:
    found = [*_on_images(results), *_on_sinusoids(results)]
    found = [replace(one, note=results.warning(one.setting, "bsmall") or one.note) for one in found]
    return sorted(found, key=lambda finding: list(WORDS).index(finding.claim.name))


def _claim(name: str, source: str, dataset: str) -> Claim:
    return Claim(name, WORDS[name], source, dataset, "bsmall", "" if "sparsity" in name else "maml")


def _on_images(results: SparseResults) -> Iterator[Finding]:
    for (dataset, way, shot), paper in published.IMAGES.items():
        setting, table = Setting(results.playing(dataset), way, shot), published.TABLE[dataset]
        sparsity, loss = setting.of("sparsity"), setting.of("loss")
        yield Finding(
            _claim("bsmall_vs_maml", table, dataset),
            setting,
            round(paper.bsmall - paper.maml, 2),
            results.difference(setting, "bsmall", "maml"),
        )
        yield Finding(
            _claim("bsmall_sparsity", table, dataset),
            sparsity,
            paper.sparsity,
            results.size(setting, "bsmall"),
        )
        if shot > 1:
            both = setting._replace(shot=1), setting
            one, more = (results.by_seed(each, "bsmall") for each in both)
            steps = [results.kept_steps(each) for each in both]
            yield Finding(
                _claim("bsmall_sparsity_falls", table, dataset),
                sparsity,
                published.IMAGES[dataset, way, 1].sparsity - paper.sparsity,
                over_seeds(one - more) if len(one) == len(more) else None,
                "checkpoints of different steps" if steps[0] != steps[1] else "",
            )
        # Training minus validation loss is negative, so the higher one is the smaller gap.
        gap = results.gap_difference(loss, "bsmall", "maml")
        yield Finding(_claim("bsmall_smaller_gap", "Fig. 2", dataset), loss, None, gap)


def _on_sinusoids(results: SparseResults) -> Iterator[Finding]:
    for shot, paper in published.SINUSOIDS.items():
        setting = Setting(SINUSOID, 0, shot, f"mse_at_{published.STEPS[-1]}")
        yield Finding(
            _claim("bsmall_vs_maml", "Table 3", SINUSOID),
            setting,
            round(paper["maml"][-1] - paper["bsmall"][-1], 5),
            results.difference(setting, "maml", "bsmall"),
        )
    (setting,) = results.trained(SINUSOID)
    yield Finding(
        _claim("bsmall_sparsity", "§4.1", SINUSOID),
        setting.of("sparsity"),
        published.SINUSOID_SPARSITY,
        results.size(setting, "bsmall"),
    )
