"""What `device="cuda"` cannot do is an error before any text is read. None of this needs torch."""

import platform
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from programs import run_python

import wordvane
from wordvane import WordvaneError


def unread():
    pytest.fail("the corpus was read")
    yield


@pytest.fixture
def gpu(monkeypatch):
    """Stand-ins for torch and Triton on a machine with a good GPU."""
    cuda = SimpleNamespace(
        is_available=lambda: True,
        get_device_capability=lambda: (9, 0),
        get_device_name=lambda: "Some GPU",
        empty_cache=lambda: None,
        mem_get_info=lambda: (10**8, 10**10),
    )
    torch = SimpleNamespace(__version__="2.11", version=SimpleNamespace(cuda="13.0"), cuda=cuda)
    torch.ones = lambda size, device: np.ones(size)
    driver = SimpleNamespace(active=SimpleNamespace(get_current_target=lambda: None))
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setitem(
        sys.modules, "triton", SimpleNamespace(runtime=SimpleNamespace(driver=driver))
    )
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    return cuda


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"deterministic": True}, "deterministic"),
        ({"deterministic": True, "loss": "softmax"}, "deterministic"),
        ({"loss": "hierarchical+negative"}, "two losses"),
        ({"architecture": "positional"}, "position weights"),
        ({"num_skips": 2}, "num_skips"),
        ({"window": "sentence"}, "whole sentences"),
        ({"window": 25}, "window above 24"),
        ({"negatives": 49}, "negatives above 48"),
        ({"workers": 2}, "workers"),
    ],
    ids=str,
)
def test_a_setting_that_the_device_cannot_honour_is_named(options, named):
    with pytest.raises(WordvaneError, match=named):
        wordvane.train(unread(), device="cuda", **options)


def test_an_update_is_refused_for_the_models_own_settings():
    model = wordvane.train(["a b c"], num_skips=1, dim=16, epochs=1)
    with pytest.raises(WordvaneError, match="cannot honour num_skips"):
        model.update(unread(), device="cuda")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"device": "cuda"}, "device is for method neural"),
        ({"device": "cuda", "method": "mle"}, "device is for method neural"),
        ({"device": "cuda", "method": "neural", "loss": "negative"}, "loss negative"),
        ({"device": "cuda", "method": "neural", "loss": "hierarchical"}, "loss hierarchical"),
        ({"device": "cuda", "method": "neural", "deterministic": True}, "deterministic"),
        ({"workers": 2}, "word vectors only"),
        ({"workers": 2, "method": "neural"}, "word vectors only"),
    ],
    ids=str,
)
def test_language_models_refuse_what_they_would_ignore(options, named):
    with pytest.raises(WordvaneError, match=named):
        wordvane.train_lm(unread(), **options)


@pytest.mark.parametrize("module", ["torch", "triton"])
def test_a_missing_extra_is_named(gpu, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(WordvaneError, match=rf"needs {module}.*\[gpu\]"):
        wordvane.train(unread(), device="cuda")


def test_no_gpu_is_an_error_and_not_a_run_on_the_processor(gpu):
    gpu.is_available = lambda: False
    with pytest.raises(WordvaneError, match="finds no NVIDIA GPU"):
        wordvane.train(unread(), device="cuda")
    with pytest.raises(WordvaneError, match="finds no NVIDIA GPU"):
        wordvane.train_lm(unread(), method="neural", device="cuda")


@pytest.mark.parametrize("cause", ["out of memory", "no kernel image is available"])
def test_a_gpu_that_torch_lists_and_cannot_use_is_one_line(gpu, cause):
    def fail(size, device):
        raise RuntimeError(f"CUDA error: {cause}\nFor debugging, ...")

    sys.modules["torch"].ones = fail
    with pytest.raises(WordvaneError, match=rf"cannot use the GPU \(CUDA error: {cause}\); "):
        wordvane.train(unread(), device="cuda", loss="softmax")


def test_a_system_without_triton_is_not_told_to_install_it(gpu, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    with pytest.raises(WordvaneError, match="Linux only"):
        wordvane.train(unread(), device="cuda")


def test_a_gpu_that_triton_cannot_use_is_named(gpu):
    sys.modules["triton"].runtime.driver.active = None
    with pytest.raises(WordvaneError, match=r"Triton could not start.*C compiler"):
        wordvane.train(unread(), device="cuda")
    gpu.get_device_capability = lambda: (7, 5)
    with pytest.raises(WordvaneError, match="Some GPU is older"):
        wordvane.train(unread(), device="cuda")


def test_too_little_device_memory_is_refused_before_training(gpu):
    with pytest.raises(WordvaneError, match=r"0\.5 GB on the GPU and 0\.1 GB is free; lower dim"):
        wordvane.train(["a b c"], device="cuda")
    with pytest.raises(WordvaneError, match="on the GPU"):
        wordvane.train_lm(["a b c"], method="neural", device="cuda")


def test_the_processor_never_imports_torch():
    program = """
import sys, wordvane
wordvane.train(["a b c"], loss="softmax", epochs=1)
wordvane.train_lm(["a b c"], method="neural", epochs=1)
print({"torch", "triton"} & set(sys.modules))
"""
    assert run_python(program).strip() == "set()"
