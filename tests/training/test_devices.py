"""What a GPU needs of a step. The meta device has no values, so any wait for one fails there."""

import json
import sys
from contextlib import ExitStack
from operator import attrgetter

import numpy as np
import psutil
import pytest
import torch
from helpers import PRETRAIN, blobs
from jobs import KINDS, job_on
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from shotlab.data import arrays
from shotlab.data.imageset import ImageSet
from shotlab.data.params import EpisodeShape
from shotlab.errors import ShotlabError
from shotlab.evaluation.protocol import Benchmark
from shotlab.heads import interior_point, svm_logits
from shotlab.models.native.library import library
from shotlab.training.device import Hardware, average_to
from shotlab.training.params import HardwareParams
from shotlab.training.pretrain import PretrainJob

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")
SHAPE = EpisodeShape(way=3, shot=2, queries=3)


def gpu(**params):
    return Hardware.pick(HardwareParams(device="cuda", **params))


class RememberedShapes(TorchDispatchMode):
    """Meta kernels are slow Python. An operation that makes a tensor runs once for each shape."""

    seen = {}

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        def form(x):
            return (x.shape, x.stride(), x.dtype, x.device) if torch.is_tensor(x) else (type(x), x)

        if any(one.alias_info for one in operation._schema.arguments):
            return operation(*args, **kwargs or {})
        key = operation, *(kwargs or {}), *map(form, tree_leaves([args, kwargs]))
        if key in self.seen:
            return tree_map_only(torch.Tensor, torch.empty_like, self.seen[key])
        result = operation(*args, **kwargs or {})
        if all(getattr(one, "is_meta", one is None) for one in tree_leaves(result)):
            self.seen[key] = tree_map_only(torch.Tensor, torch.empty_like, result)
        return result


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_no_step_reads_a_value_back_from_the_device(kind, tmp_path, monkeypatch):
    # The fused optimiser has a kernel for meta tensors, but does not list their device.
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", id)
    monkeypatch.setattr(interior_point, "BLIND_ITERATIONS", 2)  # The others repeat the second.
    job_on(Hardware(), kind, tmp_path)  # This writes the cache of features.
    job = job_on(Hardware("meta"), kind, tmp_path, micro_batches=2)
    with RememberedShapes():
        assert job.step(0)["train_loss"].is_meta


@pytest.mark.parametrize("norm", [1e-3, 1, 1e3])
def test_the_svm_is_solved_within_the_iterations_that_a_gpu_takes(norm, monkeypatch):
    support, labels = norm * torch.randn(8, 75, 40).relu(), torch.arange(5).repeat(8, 15)
    support[:, 1] = support[:, 0]
    solved = svm_logits(support, labels, support, way=5)
    monkeypatch.setattr(interior_point, "MAX_ITERATIONS", interior_point.BLIND_ITERATIONS)
    torch.testing.assert_close(svm_logits(support, labels, support, way=5), solved)


@pytest.mark.parametrize("size", [(7, 7), (16, 16), (5, 8), (3, 2), (37, 37)])
def test_pooling_equals_torchs_and_asks_it_only_for_sizes_that_divide(size, monkeypatch):
    def as_on_apples_gpu(maps, side, plain=F.adaptive_avg_pool2d):
        assert maps.shape[2] % side == maps.shape[3] % side == 0
        return plain(maps, side)

    expected = F.adaptive_avg_pool2d(maps := torch.randn(2, 3, *size), 4)
    monkeypatch.setattr(F, "adaptive_avg_pool2d", as_on_apples_gpu)
    torch.testing.assert_close(average_to(maps, 4), expected)


@pytest.mark.parametrize("precision", ["ieee", "tf32"])
@pytest.mark.parametrize("place", ["", ".cudnn", ".cudnn.conv", ".cudnn.rnn"])
def test_tf32_is_switched_after_torchs_newer_setting_was_used(place, precision, monkeypatch):
    def now():
        return cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision

    cudnn = torch.backends.cudnn
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    with Hardware().tf32(), ExitStack() as restore:
        setting = attrgetter(f"backends{place}")(torch)
        restore.callback(setattr, setting, "fp32_precision", setting.fp32_precision)
        cudnn.allow_tf32 = False  # Convolutions now follow the settings above them.
        setting.fp32_precision = precision
        before = now()
        for allowed, wanted in ((True, "tf32"), (False, "ieee")):
            with Hardware(bfloat16=allowed).tf32():
                assert (cudnn.conv.fp32_precision, cudnn.allow_tf32) == (wanted, allowed)
            assert now() == before
        Hardware.pick(HardwareParams())
        assert (cudnn.conv.fp32_precision, cudnn.allow_tf32) == ("ieee", False)


def test_a_library_that_cannot_be_loaded_gets_a_message(tmp_path, monkeypatch):
    """As from a compiler for another system: the file is written, but is no library for this."""
    (compiler := tmp_path / "compiler").write_text('for last; do :; done; echo other > "$last"')
    monkeypatch.setenv("CXX", f"sh {compiler}")
    with pytest.raises(ShotlabError, match=r"(?s)cannot be loaded.*TMPDIR.*compiled to false"):
        library(tmp_path / "layer.cpp", 8)


def test_a_data_set_larger_than_memory_is_mapped(tmp_path, validation):
    """The file is sparse: it takes no room on disk, and all its images are black."""
    count = 2 * psutil.virtual_memory().total // (256 * 256 * 3) // 2 * 2
    size, counts = count * 256 * 256 * 3, {"a": count // 2, "b": count // 2}
    ours = json.dumps({"format": "shotlab/images", "version": 1, "counts": counts})
    entry = {"dtype": "U8", "shape": [count, 256, 256, 3], "data_offsets": [0, size]}
    header = json.dumps({"__metadata__": {"shotlab": ours}, "images": entry}).encode()
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(file.write(len(header).to_bytes(8, "little") + header) + size)
    params = PRETRAIN.changed({"objective": "classification", "batch_size": 2})
    job = PretrainJob(ImageSet.load(tmp_path / "huge"), validation, params, 0)
    assert job.step(0)["train_loss"].isfinite()


def test_features_that_do_not_fit_in_memory_go_to_disk_and_score_the_same(
    pretrained, features, monkeypatch
):
    def scores():
        return Benchmark(blobs().sample(9), 0, Hardware()).accuracies(pretrained.eval(), [SHAPE], 9)

    in_memory = scores()
    monkeypatch.setattr(arrays, "SHARE_OF_MEMORY", 0)
    assert isinstance(arrays.allocate((3,), float), np.memmap)
    np.testing.assert_array_equal(scores(), in_memory)
    assert any(part.path.endswith("features.npy") for part in psutil.Process().memory_maps())


@needs_gpu
@pytest.mark.parametrize("kind", KINDS)
def test_no_step_waits_for_the_gpu(kind, tmp_path):
    job = job_on(gpu(), kind, tmp_path)
    job.step(0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = job.step(1)["train_loss"]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@needs_gpu
@pytest.mark.parametrize("kind", ["controllers", "sets", "conv4"])
def test_a_step_without_noise_has_the_cpus_loss_on_a_gpu(kind, tmp_path):
    cpu, cuda = (
        job_on(on, kind, tmp_path).step(0) for on in (Hardware(), gpu(precision="float32"))
    )
    assert cuda["train_loss"].item() == pytest.approx(cpu["train_loss"].item(), rel=1e-3)


@needs_gpu
def test_a_compiled_network_trains_on_a_gpu(tmp_path):
    assert job_on(gpu(compile=True), "classification", tmp_path).step(0)["train_loss"].isfinite()


@needs_gpu
def test_a_gpu_gives_the_cpus_scores(pretrained):
    cpu, cuda = (
        Benchmark(blobs(), 0, on).accuracies(on.place(pretrained).eval(), [SHAPE], 50)[0]
        for on in (Hardware(), gpu())
    )
    assert np.abs(cpu - cuda).mean() < 0.5
