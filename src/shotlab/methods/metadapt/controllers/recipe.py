"""The stages that train controllers for a searched block."""

from collections.abc import Iterator, Sequence
from typing import cast

from shotlab.core.config import Changes, Params
from shotlab.core.draws import Draw
from shotlab.core.recipe import Study, Training
from shotlab.core.step import Step
from shotlab.methods.metadapt.controllers.inspection import adaptation_summary, own_alpha_gain
from shotlab.methods.metadapt.controllers.job import ControllerJob
from shotlab.methods.metadapt.controllers.modules import ControlledNetwork
from shotlab.methods.metadapt.controllers.params import ControllerParams
from shotlab.methods.metadapt.search.network import SearchedNetwork
from shotlab.methods.metadapt.search.recipe import (
    ControlledAblation,
    FrozenStemRecipe,
    Search,
    Transfer,
)


class Controllers(FrozenStemRecipe):
    stage = section = place = "controllers"
    model: type[Params] = ControllerParams
    tuned_by = "tune_controllers"
    network: type[ControlledNetwork] = ControlledNetwork
    own_validation = "validation_episodes"
    memory_advice = "Raise controllers.micro_batches, or lower controllers.queries"

    @property
    def search(self) -> Search:
        return Search(self.lab, self.dataset, self.seed)

    def starts_from(self) -> Sequence[Step]:
        return [self.stem_source, self.search]

    def job(self) -> ControllerJob:
        searched = cast(SearchedNetwork, self.search.load())
        return ControllerJob(self.features, searched, self.params, self.training_seed, self.network)

    def save(self, training: Training) -> Changes:
        super().save(training)
        job, checks = training.job, {}
        summaries = {shot: adaptation_summary(job, shot) for shot in job.params.shots}
        for shot, summary in summaries.items():
            checks[f"alpha_varies_{shot}shot"] = summary["spread"]
            gain, error = own_alpha_gain(job, shot)
            checks |= {f"own_alpha_gain_{shot}shot": gain, f"own_alpha_error_{shot}shot": error}
        return {"adaptation": summaries[min(summaries)], "checks": checks}

    def problems(self) -> Iterator[str]:
        if self.search.params.block.kind != "dag":
            yield f"{self.search.place}: controllers need block.kind to be dag."

    def draws(self) -> Iterator[Draw]:
        yield from super().draws()
        params, validation = self.params, self.lab.validation
        for shot in params.shots:
            yield Draw("train", params.shape(shot), self.place)
            shape = validation.shape(shot).changed({"way": params.way})
            yield Draw("val", shape, f"{self.place} or validation", cap=validation.images_per_class)


class AblationControllers(Controllers):
    stage, over = "ablate_controllers", ControlledAblation.over
    searched_by: type[Search] = ControlledAblation

    @property
    def search(self) -> Search:
        return self.searched_by(self.lab, self.dataset, self.seed, self.name)

    @property
    def artifact(self) -> str:
        return f"{self.name}-controllers"

    def study(self) -> Study:
        return Study(Controllers(self.lab, self.dataset))


class TransferControllers(AblationControllers):
    stage, over, searched_by = "transfer_controllers", Transfer.over, Transfer
