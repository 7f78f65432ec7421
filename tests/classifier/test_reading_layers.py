"""What is read inside a frozen model."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import PRETRAIN
from photos import SIDE, timm_model
from torch.nn import functional as F

from shotlab.classifier.layered.reader import Shrink
from shotlab.classifier.models import model_for
from shotlab.models.layers import Layers
from shotlab.models.network import PretrainedNetwork


def deep_model(folder, kind, **settings):
    import transformers

    model = getattr(transformers, kind)
    sizes = {"hidden_size": 16, "image_size": SIDE, "patch_size": 8, "num_attention_heads": 2}
    model(model.config_class(**sizes, **settings)).save_pretrained(folder)
    transformers.BitImageProcessor(crop_size=SIDE).save_pretrained(folder)
    return model_for(folder, None)


@torch.no_grad()
@pytest.mark.parametrize(
    ("kind", "settings"),
    [("Dinov2Model", {}), ("Dinov2WithRegistersModel", {"num_register_tokens": 9})],
)
def test_every_second_layer_is_pooled_over_its_patches_alone(tmp_path, kind, settings):
    encoder = deep_model(tmp_path, kind, num_hidden_layers=12, **settings)
    images = torch.randint(256, (2, SIDE, SIDE, 3))
    parts, last = Layers(encoder, encoder.probe())(images)
    states = encoder.network(encoder.normalised(images), output_hidden_states=True).hidden_states
    expected = {"output": encoder(images)}
    for number in range(2, 13, 2):
        tokens = F.layer_norm(states[number], [16])
        patches = tokens[:, -16:]
        pooled = tokens[:, 0], patches.mean(1), patches.amax(1), patches.std(1, correction=0)
        for how, values in zip(
            ("class token", "mean", "maximum", "deviation"), pooled, strict=True
        ):
            expected[f"layer {number}, {how}"] = values
    torch.testing.assert_close(parts, {name: F.normalize(x) for name, x in expected.items()})
    torch.testing.assert_close(last.flatten(2).mT, patches)


@torch.no_grad()
def test_a_convolutional_models_stages_are_those_that_timm_gives(tmp_path):
    encoder = model_for(timm_model(tmp_path), 64)
    images = torch.randint(256, (2, 64, 64, 3))
    parts = Layers(encoder, encoder.probe())(images).parts
    stages = encoder.network.forward_intermediates(encoder.normalised(images))[1][1:]
    assert len(parts) == 1 + 3 * len(stages) == 13
    for number, maps in enumerate(stages, 1):
        torch.testing.assert_close(
            parts[f"layer {number}, maximum"], F.normalize(maps.amax((2, 3)))
        )


@torch.no_grad()
def test_our_own_network_is_read_after_each_of_its_four_blocks():
    network, images = PretrainedNetwork(PRETRAIN).eval(), torch.randint(256, (2, SIDE, SIDE, 3))
    parts, last = Layers(network, images)(images)
    torch.testing.assert_close(last, network(images))
    torch.testing.assert_close(
        parts["layer 3, mean"], F.normalize(network.stem(images).mean((2, 3)))
    )


def test_threads_that_share_a_model_get_their_own_images_features(tiny):
    encoder = model_for(tiny, None)
    layers, batches = Layers(encoder, encoder.probe()), torch.randint(256, (40, 1, SIDE, SIDE, 3))
    with ThreadPoolExecutor(4) as pool:
        found = [reading.parts for reading in pool.map(layers, batches)]
    torch.testing.assert_close(found, [layers(batch).parts for batch in batches])


def test_shrinking_by_a_matrix_is_the_bicubic_filter():
    images = torch.randint(256, (2, 50, 50, 3))
    planes = F.interpolate(images.permute(0, 3, 1, 2).float(), 16, mode="bicubic", antialias=True)
    torch.testing.assert_close(
        Shrink(50, 16)(images), planes.permute(0, 2, 3, 1), atol=0.01, rtol=0
    )
