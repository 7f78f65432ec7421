"""`shotlab.evaluate`: a network and a head on a benchmark's episodes."""

import inspect
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from shotlab import heads
from shotlab.api.episodes import Episodes
from shotlab.api.features import stem_for
from shotlab.api.models import Model
from shotlab.api.result import Result
from shotlab.errors import ShotlabError
from shotlab.heads.head import Scorer
from shotlab.models.foreign import Evaluating
from shotlab.models.learner import Learner, Support

HeadForm = Callable[..., Tensor]
FORM = "head(support, labels, query, *, way)"


def evaluate(
    network: Callable[[Tensor], Tensor], episodes: Episodes, head: str | HeadForm | None = None
) -> Result:
    """The accuracy of `head` on the features that `network` gives.

    `network` is a module or a function from (images, RGB, height, width), from 0 to 1, to features,
    which are flattened. An image's features may not depend on the rest of its batch. From a list, a
    tuple or a dict, the features are its only tensor, an entry such as `pooler_output`, or the last
    of several layers' outputs. Anything else, such as (features, logits), is refused.

    A module, or a method of one, gets its images on the device of its weights. Every module runs in
    evaluation mode and is left as it was, for which a copy of its weights stays in memory.

    `head` is a name in the catalogue, or a callable `head(support, labels, query, *, way)` that
    returns (episodes, queries, way) logits. It runs without gradients, on the CPU unless it has
    weights elsewhere. One that reads the queries together needs `transductive = True`.
    Without a head, a network that the pipeline trained uses its own, and any other `prototypes`.

    Each image meets the network once. The next call on the same `episodes` reuses those features if
    the network is the same object and gives the same output on a sample of the images. So trying
    more heads is cheap, and training in between is safe.
    """
    if not callable(network) or isinstance(network, type):
        raise ShotlabError(
            f"The network is a {type(network).__name__}. Give a torch.nn.Module, such as "
            "`shotlab.load` returns."
        )
    if not isinstance(episodes, Episodes):
        raise ShotlabError(
            f"The episodes are a {type(episodes).__name__}. Give what `shotlab.benchmark` returns."
        )
    embed, trained = network, network.inner if isinstance(network, Model) else None
    if head is None and isinstance(network, Model) and trained and type(trained) is not Learner:
        embed, name = network.unpooled, "own_head"
        learner = _Checked(trained.logits, name, trained)
        learner.transductive = trained.transductive
    else:
        head = "prototypes" if head is None else head
        head = heads.get(head) if isinstance(head, str) else head
        learner = _Checked(_of_the_form(head), name := _name(head), head, flatten=True)
        learner.transductive = bool(getattr(head, "transductive", False))

    settings, protocol = episodes.settings, episodes.protocol
    with Evaluating(network, head) as held:
        learner.stem = stem_for(embed, _like(network), protocol, held)
        (accuracies,) = protocol.accuracies(learner, [settings.shape], len(episodes), name)
    weights = _weights(network)
    parameters = trained.size if trained else sum(w.numel() for w in weights)
    return Result(name, accuracies, learner.transductive, parameters, episodes)


class _Checked(Learner):
    """Calls a head on the device of its `owner`'s weights, and refuses logits that cannot be."""

    def __init__(self, head: HeadForm, name: str, owner: object, *, flatten: bool = False) -> None:
        super().__init__()
        self.call = lambda *task, way: head(*task, way=way)
        self.name, self.flatten, self.device = name, flatten, _like(owner).device

    def fit(self, support: Support) -> Scorer:
        def prepared(features: Tensor) -> Tensor:
            return (features.flatten(2) if self.flatten else features).to(self.device)

        def score(query: Tensor) -> Tensor:
            labels = support.labels.to(self.device)
            logits = self.call(prepared(support.features), labels, prepared(query), way=support.way)
            given = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            if given != (wanted := (*query.shape[:2], support.way)):
                raise ShotlabError(
                    f"The head {self.name} returned {given}. It must return logits of shape "
                    f"(episodes, queries, way), here {wanted}."
                )
            if logits.isnan().any():
                raise ShotlabError(
                    f"The head {self.name} returned NaN logits for finite features.\nLook for a "
                    "division by zero, or lower its learning rate."
                )
            return logits.float()

        return score


def _of_the_form(head: object) -> HeadForm:
    if not callable(head) or isinstance(head, type):
        raise ShotlabError(f"The head is a {type(head).__name__}. Give a name, or {FORM}.")
    try:
        inspect.signature(getattr(head, "forward", head)).bind(None, None, None, way=None)
    except TypeError as error:
        raise ShotlabError(f"{_name(head)} cannot be called as {FORM}: {error}.") from None
    return head


def _name(head: object) -> str:
    module = type(head).__module__.removeprefix("shotlab.heads.")
    return module if module in heads.HEADS else getattr(head, "__name__", type(head).__name__)


def _like(thing: object) -> Tensor:
    """An empty tensor of the type and device of a module's weights."""
    floats = (w for w in _weights(thing) if w.dtype.is_floating_point)
    return next((torch.empty(0, dtype=w.dtype, device=w.device) for w in floats), torch.empty(0))


def _weights(thing: object) -> list[nn.Parameter]:
    """The parameters of a module, or of the one that a method is bound to."""
    while isinstance(thing, partial):
        thing = thing.func
    owner = getattr(thing, "__self__", thing)
    return list(owner.parameters()) if isinstance(owner, nn.Module) else []
