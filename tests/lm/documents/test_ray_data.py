"""Scoring as a step of Ray Data, on this machine's loopback."""

from unittest import mock

import numpy as np
import pytest
from loopback_ray import CHECKED_VERSION, loopback_cluster

import wordvane

ray = pytest.importorskip("ray", reason="needs the ray extra")
pytest.importorskip("pandas", reason="Ray Data needs it")


@pytest.mark.skipif(
    not ray.__version__.startswith(CHECKED_VERSION), reason="this Ray may not stay on loopback"
)
def test_add_scores_is_a_function_for_map_batches(model, held_out, tmp_path):
    model.save(tmp_path / "model.wv")
    mapped, texts = wordvane.load(tmp_path / "model.wv"), [*held_out, None]
    expected = model.score_documents(texts).perplexities
    # With usage reporting, which the cluster turns off, Ray Data would poll Prometheus's port.
    no_http = mock.patch("requests.Session.request", side_effect=PermissionError)
    with loopback_cluster(1, 1) as cluster, no_http as request:
        ray.init(cluster.address, log_to_driver=False)
        try:
            rows = [{"id": at, "text": text} for at, text in enumerate(texts)]
            documents = ray.data.from_items(rows, override_num_blocks=2)
            forms = "numpy", "pyarrow", "pandas"
            for form in forms:  # in one job, since Ray takes seconds to start each
                options = {"column": "text", "threads": 1, "prefix": f"{form}_"}
                documents = documents.map_batches(
                    mapped.add_scores, batch_format=form, batch_size=64, fn_kwargs=options
                )
            found = sorted(documents.take_all(), key=lambda row: row["id"])
        finally:
            ray.shutdown()
    request.assert_not_called()
    assert [row["text"] for row in found] == texts
    for form in forms:
        perplexities = np.array([row[f"{form}_perplexity"] for row in found], float)
        np.testing.assert_array_equal(perplexities, expected)
