"""MetAdapt's stored results."""

from shotlab.pipeline.layout import Layout
from shotlab.pipeline.params import TRANSFERRED, Project, controllers_of
from shotlab.report.book import Book, Setting


class Results(Book):
    def __init__(self, project: Project) -> None:
        super().__init__(project, project.datasets)
        for dataset in project.datasets:
            layout, methods = Layout(project.profile, dataset), project.methods_on(dataset)
            names = ["pretrain", "search", "controllers"]
            for method in methods:
                if method in project.methods.trained or method == TRANSFERRED:
                    names += [method, controllers_of(method)]
            self.read_scores(layout, methods, project.seeds)
            self.read_records(layout, ["download", "tune", "tune_controllers"], [None])
            self.read_records(layout, [*names, "evaluate"], project.seeds)

    def settings(self, dataset: str) -> list[Setting]:
        evaluate = self.project.evaluate
        return [Setting(dataset, evaluate.way, shot) for shot in evaluate.shots]
