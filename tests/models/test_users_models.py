"""Models as users have them: scored without a change, and read by their real layout."""

import contextlib
import copy
import json
import shutil
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import PRETRAIN, assert_identical, blobs, snapshot
from photos import SIDE, photo, transformers_model
from projects import ROOT
from torch import nn
from torch.nn import functional as F

import shotlab
from shotlab.classifier import Classifier
from shotlab.core.storage import read_arrays, write_arrays
from shotlab.methods.plugins.entries import PluginTraining
from shotlab.methods.plugins.networks import PluginNetwork
from shotlab.models.layers import Layers
from shotlab.models.loading import load_model
from shotlab.models.pretrained.encoder import NOTE
from shotlab.models.pretrained.hub_stem import HubStem
from shotlab.training.pretrain import PretrainJob

IMAGES = blobs(size=8)
PIXELS = torch.tensor(IMAGES.images).permute(0, 3, 1, 2) / 255
VISION = {"hidden_size": 16, "intermediate_size": 16, "image_size": SIDE, "patch_size": 8}
LAYER = {"num_hidden_layers": 1, "num_attention_heads": 2}
MODEL = None


@pytest.fixture
def episodes():
    return shotlab.benchmark((PIXELS, IMAGES.labels), way=3, shot=1, queries=4, episodes=12)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 2, 4, 4), nn.BatchNorm2d(2), nn.Dropout().eval())
        self.register_buffer("calls", torch.zeros(()))

    def forward_features(self, images, gain=1):
        self.calls = self.calls + 1
        return gain * F.dropout(self.layers(images), 0.5, self.training)

    def forward(self, images):
        return self.forward_features(images)


def by_a_global(images):
    return MODEL.forward_features(images)


WAYS = {
    "module": lambda model: model,
    "method": lambda model: model.forward_features,
    "lambda": lambda model: lambda images: model.forward_features(images),
    "default": lambda model: lambda images, own=model: own.forward_features(images),
    "partial": lambda model: partial(model.forward_features, gain=2),
    "argument": lambda model: partial(Net.forward_features, model),
    "global": lambda model: by_a_global,
    "attribute": lambda model: partial(
        lambda holder, images: holder.all["a"].forward_features(images),
        SimpleNamespace(all={"a": model}),
    ),
    "looked up": lambda model: lambda images: vars(sys.modules[__name__])["MODEL"](images),
}


def state(model):
    flags = [(w.requires_grad, w.dtype, w.grad is None) for w in model.parameters()]
    return [part.training for part in model.modules()], flags


@pytest.mark.parametrize("way", WAYS)
def test_a_model_is_scored_in_evaluation_mode_and_left_as_it_was(way, episodes, monkeypatch):
    model = Net()
    model.layers[0].bias.requires_grad_(False)
    monkeypatch.setitem(globals(), "MODEL", model)
    expected = shotlab.evaluate(copy.deepcopy(model).eval(), episodes).accuracies
    weights, before = snapshot(model), state(model)
    assert expected.std() > 0
    assert (shotlab.evaluate(WAYS[way](model), episodes).accuracies == expected).all()
    assert_identical(model.state_dict(), weights)
    assert state(model) == before


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize(
    "made", [torch.jit.script, lambda net: torch.jit.trace(net.eval(), PIXELS)]
)
def test_a_torchscript_model_scores_as_its_source(made, episodes):
    net = nn.Sequential(nn.Conv2d(3, 2, 4, 4), nn.BatchNorm2d(2))
    scores = [shotlab.evaluate(one, episodes).accuracies for one in (net, made(net))]
    assert (scores[0] == scores[1]).all()


def test_a_lazy_model_is_scored(episodes):
    net = nn.LazyConv2d(2, 4, 4)
    first, again = (shotlab.evaluate(net, episodes).accuracies for _ in range(2))
    assert (first == again).all()


def test_a_method_gets_the_type_of_its_modules_weights(episodes):
    model = Net().double()
    result = shotlab.evaluate(model.forward_features, episodes)
    assert result.parameters == sum(weight.numel() for weight in model.parameters())
    assert model.layers[0].weight.dtype == torch.float64


def test_what_a_head_or_a_function_does_to_a_module_is_undone_even_after_an_error(episodes):
    model = Net()
    weights, before = snapshot(model), state(model)

    def head(support, labels, query, *, way):
        with torch.enable_grad():
            model.train().double()(PIXELS.double()).square().sum().backward()
        torch.optim.SGD(model.parameters(), 1).step()
        model.requires_grad_(False)
        raise KeyError

    with pytest.raises(KeyError):
        shotlab.evaluate(torch.clone, episodes, head)
    assert_identical(model.state_dict(), weights)
    assert state(model) == before


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: [x],
        lambda x: (x, None),
        lambda x: [x.repeat(1, 1, 2, 2).flip(1).abs(), x],
        lambda x: {"layer1": 0 * x, "layer2": x},
        lambda x: {"logits": 0 * x[:, 0, 0], "features": x},
        lambda x: {"last_hidden_state": 0 * x, "pooler_output": x.flatten(1)},
        lambda x: list(x.flatten(1)),
    ],
)
def test_the_features_are_found_in_a_list_a_tuple_or_a_dict(wrap, episodes):
    model = Net()
    expected = shotlab.evaluate(model, episodes).accuracies
    assert (shotlab.evaluate(lambda x: wrap(model(x)), episodes).accuracies == expected).all()


PLUGINS = """
from torch import nn
from plugins.examples import MetaBaseline

class Pyramid(nn.Conv2d):
    def __init__(self):
        super().__init__(3, 5, 8, 8)

    def forward(self, images):
        return [images, super().forward(images).movedim(1, 3)]

class Restless(MetaBaseline):
    def forward(self, *task):
        next(self.network.buffers()).add_(1)
        return super().forward(*task)
"""


@pytest.fixture
def plugin(tmp_path):
    (shutil.copytree(ROOT / "plugins", tmp_path / "plugins") / "mine.py").write_text(PLUGINS)
    with contextlib.chdir(tmp_path):
        yield lambda name, kind: PluginTraining(
            **PRETRAIN.model_dump(), use=f"plugins.mine.{name}", kind=kind, size=32
        )


def test_a_plug_in_may_return_a_list_of_maps_with_channels_last(plugin, tmp_path):
    network, images = PluginNetwork(plugin("Pyramid", "backbone")), torch.rand(2, 32, 32, 3)
    network.save(file := tmp_path / "model", "f", 32)
    maps = F.conv2d(images.movedim(3, 1) / 255, network.plugin.weight, network.plugin.bias, 8)
    torch.testing.assert_close(load_model(file)(images), maps)

    header, arrays = read_arrays(file, "model")
    del header["configuration"]["either_layout"]
    write_arrays(file, "model", header, arrays)
    torch.testing.assert_close(load_model(file)(images), maps.movedim(1, 3))


def test_validation_leaves_a_plug_in_as_it_was(plugin, validation):
    params = plugin("Restless", "method")
    job = PretrainJob(blobs(), validation, params, 0, lambda: PluginNetwork(params))
    before = snapshot(job.network)
    job.validate()
    assert_identical(job.network.state_dict(), before)


def tokenless(folder, kind="IJepaModel", **settings):
    import transformers

    model = getattr(transformers, kind)
    network = model(model.config_class(**VISION, **LAYER, **settings)).eval()
    network.save_pretrained(folder)
    transformers.ViTImageProcessor(size=SIDE).save_pretrained(folder)
    return network


@torch.no_grad()
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("IJepaModel", {}),
        ("Aimv2VisionModel", {"use_head": False}),
        ("SiglipVisionModel", {"vision_use_head": False}),
    ],
)
def test_a_model_with_no_class_token_gives_the_mean_of_its_patches(tmp_path, kind, settings):
    network, images = tokenless(tmp_path, kind, **settings), torch.rand(2, 3, SIDE, SIDE)
    expected = network(2 * images - 1).last_hidden_state.mean(1)
    stem = HubStem(load_model(tmp_path).stem)
    for found in (shotlab.load(tmp_path)(images), stem(255 * images.movedim(1, 3)).mean((2, 3))):
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_a_model_with_a_class_token_and_no_pooler_gives_that_token(tmp_path):
    encoder = load_model(transformers_model(tmp_path, "ViTForImageClassification")).stem
    tokens = encoder.network(encoder.normalised(encoder.probe())).last_hidden_state
    torch.testing.assert_close(encoder(encoder.probe()), tokens[:, 0])


@torch.no_grad()
def test_a_stored_model_keeps_the_pooling_that_its_head_was_fitted_to(tmp_path):
    tokenless(tmp_path)
    encoder = load_model(tmp_path).stem
    tokens = encoder.network(encoder.normalised(encoder.probe())).last_hidden_state
    note = json.loads(encoder.packed()[f"encoder/{NOTE}"].tobytes())
    earlier = {key: note[key] for key in ("revision", "pixels")}
    for written, expected in ((note, tokens.mean(1)), (earlier, tokens[:, 0])):
        (tmp_path / NOTE).write_text(json.dumps(written))
        for _ in range(2):  # The second time as it would be stored again.
            loaded = load_model(tmp_path).stem
            torch.testing.assert_close(loaded(encoder.probe()), expected)
            (tmp_path / NOTE).write_bytes(loaded.packed()[f"encoder/{NOTE}"].tobytes())


@torch.no_grad()
def test_swin_is_pooled_over_its_positions_where_it_has_as_many_channels_as_rows(tmp_path):
    import timm
    from timm.models._hub import save_for_hf

    sizes = {"embed_dim": 16, "depths": (1, 1), "num_heads": (1, 1), "window_size": 4}
    swin = timm.create_model("swin_tiny_patch4_window7_224", img_size=64, **sizes).eval()
    save_for_hf(swin, tmp_path, model_args=sizes | {"img_size": 64}, safe_serialization=True)
    encoder, images = load_model(tmp_path, 64).stem, torch.randint(256, (2, 64, 64, 3))
    first = swin.layers[0](swin.patch_embed(encoder.normalised(images)))
    assert first.shape == (2, 16, 16, 16)
    parts = Layers(encoder, encoder.probe())(images).parts
    torch.testing.assert_close(parts["layer 1, mean"], F.normalize(first.mean((1, 2))))
    encoder.first_pooling = True
    parts = Layers(encoder, encoder.probe())(images).parts
    torch.testing.assert_close(parts["layer 1, mean"], F.normalize(first.mean((2, 3))))


@torch.no_grad()
@pytest.mark.parametrize("kind", ["CLIPModel", "CLIPForImageClassification"])
def test_a_clip_folder_from_transformers_5_works_and_is_stored_whole(tmp_path, kind):
    import transformers

    text = {"hidden_size": 16, "intermediate_size": 16} | LAYER
    config = transformers.CLIPConfig(text_config=text, vision_config=VISION | LAYER)
    (clip := getattr(transformers, kind)(config).eval()).save_pretrained(
        folder := tmp_path / "clip"
    )
    processor = transformers.CLIPImageProcessor(size=SIDE, crop_size=SIDE)
    transformers.CLIPProcessor(processor, transformers.CLIPTokenizer()).save_pretrained(folder)
    assert not (folder / "preprocessor_config.json").exists()

    photos = [photo(label, number, (SIDE, SIDE)) for label in (0, 1) for number in (0, 1)]
    expected = clip.vision_model(processor(photos, return_tensors="pt")["pixel_values"])
    found = load_model(folder)(torch.tensor(np.stack(photos)))
    torch.testing.assert_close(found, expected.pooler_output, atol=1e-4, rtol=1e-4)
    fitted = Classifier(folder).fit(photos, [0, 0, 1, 1])
    fitted.save(tmp_path / "saved")
    shutil.rmtree(folder)
    loaded = Classifier.load(tmp_path / "saved")
    np.testing.assert_array_equal(loaded.predict_proba(photos), fitted.predict_proba(photos))
