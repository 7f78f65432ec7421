"""The stored results of MetAdapt, `best` and the plug-ins."""

from shotlab.pipeline.layout import Layout
from shotlab.pipeline.names import READOUT, member_model
from shotlab.pipeline.params import TRANSFERRED, LearnerParams, Project, controllers_of
from shotlab.report.book import Book, Setting


class Results(Book):
    """`best` has that method's records, since its budget is its own."""

    def __init__(self, project: Project) -> None:
        super().__init__(project, project.datasets)
        self.best = Book(project, list(project.best))
        self.best.sought = self.sought
        for dataset in project.datasets:
            layout, methods = Layout(project.profile, dataset), project.methods_on(dataset)
            names = ["pretrain", "search", "controllers"]
            for method in methods:
                if method in project.methods.trained or method == TRANSFERRED:
                    names += [method, controllers_of(method)]
            self.read_scores(layout, methods, project.seeds)
            self.read_records(layout, ["download", "tune", "tune_controllers"], [None])
            self.read_records(layout, [*names, "evaluate"], project.seeds)
            for name in project.apart_on(dataset):
                own = project.branch_of(dataset, name) or layout
                self.read_scores(own, [name], project.seeds)
                if project.plugins.kind(name):
                    self.read_records(own, ["tune"], [None], f"{name} ")
                    self.read_records(own, ["train", "evaluate"], project.seeds, f"{name} ")
                else:
                    members = map(member_model, project.best_members)
                    self.best.read_records(own, [*members, READOUT, "evaluate"], project.seeds)

    def baseline(self, dataset: str, model: str = "pretrain") -> str | None:
        """The first of our methods that was scored with that stage's model, and adds nothing."""
        plain = LearnerParams.model_validate({"model": model})
        plain = plain.changed({"alpha": "controllers"} if model == "controllers" else {})
        for method in self.project.methods_on(dataset):
            same = self.project.learner(method).changed({"episodes": None}) == plain
            if same and (dataset, method) in self.scores:
                return method
        return None

    def settings(self, dataset: str) -> list[Setting]:
        evaluate = self.project.evaluate
        return [Setting(dataset, evaluate.way, shot) for shot in evaluate.shots]
