"""These tests use a GPU if there is one, and Triton's interpreter otherwise."""

import os

import pytest


@pytest.fixture(scope="session")
def has_gpu():
    if os.environ.get("WORDVANE_GPU_TESTS"):  # CI's step for them, where a skip would hide them
        import torch
    else:
        torch = pytest.importorskip("torch", reason="needs the dependency group gpu")
    return torch.cuda.is_available()


@pytest.fixture
def device(has_gpu, monkeypatch):
    """Makes `device="cuda"` work, and the processor as strict as a GPU about where values are."""
    import torch

    if has_gpu:
        yield
        return
    monkeypatch.setenv("TRITON_INTERPRET", "1")  # before Triton is first imported
    fetched, cpu, numpy = [None], torch.Tensor.cpu, torch.Tensor.numpy

    def fetch(tensor):
        fetched[0] = cpu(tensor)
        return fetched[0]

    def as_numpy(tensor):
        assert tensor is fetched[0], "a GPU's tensor would have to be fetched first"
        return numpy(tensor)

    monkeypatch.setattr(torch.Tensor, "cpu", fetch)
    monkeypatch.setattr(torch.Tensor, "numpy", as_numpy)  # NumPy's own conversions call it too
    with torch.device("meta"):  # so a tensor that is made with no device is on the wrong one
        yield


@pytest.fixture
def kernels(device):
    if not os.environ.get("WORDVANE_GPU_TESTS"):
        pytest.importorskip("triton", reason="needs the dependency group gpu, on Linux")
