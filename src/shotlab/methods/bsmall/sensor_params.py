"""The parameters of the sensor network: its graph, its schemes and its trainings."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveInt

from shotlab.core.config import Changes, Distinct, Params
from shotlab.methods.bsmall.params import DropoutParams, MetaParams

MAX_NODES = 64

Scheme = Literal["centre", "complete", "neighbours"]
Link = Annotated[list[Annotated[int, Field(ge=0, lt=MAX_NODES)]], Field(min_length=2, max_length=2)]


def neighbours_in(links: list[list[int]]) -> list[list[int]]:
    """Each node's neighbours. Links go both ways, and nodes are numbered from 0."""
    nodes = range(max(map(max, links)) + 1)
    return [[b for b in nodes if [a, b] in links or [b, a] in links] for a in nodes]


def _connected(links: list[list[int]]) -> list[list[int]]:
    if loops := [a for a, b in links if a == b]:
        raise ValueError(f"node {loops[0]} is linked to itself. Take that link out")
    neighbours, reached = neighbours_in(links), [0]
    for node in reached:
        reached += [other for other in neighbours[node] if other not in reached]
    if cut_off := sorted(set(range(len(neighbours))) - set(reached)):
        raise ValueError(
            f"the graph is disconnected: node 0 cannot reach {cut_off}. "
            "Add a link, and number the nodes from 0 without gaps"
        )
    return links


Graph = Annotated[list[Link], Field(min_length=1), AfterValidator(_connected)]


class SensorRun(Params):
    """One training. Every `prune_every` steps, weights with log α > 3 are dropped for good."""

    scheme: Scheme
    links: Graph
    meta: MetaParams
    dropout: DropoutParams | None
    prune_every: PositiveInt
    seed: int


class SensorParams(Params):
    """The sensor network. `training` and `dropout` list what differs from the sinusoids'.

    There, `tasks_per_step` counts one node's tasks. Every `prune_every` steps, the weights with
    log α > 3 are dropped for good.
    """

    schemes: Annotated[Distinct[Scheme], Field(min_length=1)]
    training: Changes = {}
    dropout: Changes = {}
    prune_every: PositiveInt = 200
