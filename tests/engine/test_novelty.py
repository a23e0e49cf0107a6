"""Novelty is rare on a steady stream, and high for what has never come."""

import numpy as np
import pytest

from streamgas import ClusterGraph, StreamClusterer

KINDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "heavy-tailed": lambda rng, shape: rng.standard_t(3, shape),
    "noisy": lambda rng, shape: np.where(
        rng.random((shape[0], 1)) < 0.03, rng.uniform(-30, 30, shape), rng.normal(size=shape)
    ),
}


@pytest.mark.parametrize("width", [2, 8, 64])
@pytest.mark.parametrize("kind", KINDS)
def test_a_steady_stream_has_few_anomalies_and_a_new_clusters_first_point_is_one(kind, width):
    rng, model, scores = np.random.default_rng(0), StreamClusterer(), []
    centres = rng.normal(0, 10, (4, width))
    for batch in range(25):
        points = KINDS[kind](rng, (1000, width)) + centres[rng.integers(4, size=1000)]
        if batch:
            scores.append(model.novelty(points))
        model.partial_fit(points)
    assert np.mean(np.concatenate(scores) > 0.5) < 0.002
    assert model.novelty(np.full((1, width), 300.0))[0] > 0.5


def test_a_point_is_new_only_until_it_is_learned():
    model = StreamClusterer().partial_fit(np.random.default_rng(0).normal(size=(5000, 2)))
    assert model.novelty([[15, 15]])[0] > 0.5
    assert model.partial_fit([[15, 15]]).novelty([[15, 15]])[0] < 0.5
    assert model.outlier_score([[15, 15]])[0] > 0.5


@pytest.mark.parametrize("half_life", ["auto", 500])
def test_a_sleeping_cluster_is_noise_but_not_new_even_to_a_subscriber(half_life):
    rng, model = np.random.default_rng(0), StreamClusterer(half_life=half_life, max_nodes=64)
    for centre in [30] * 3 + [0] * 30:
        graph = model.partial_fit(rng.normal(centre, size=(1000, 2))).recluster().graph
    graph, old = ClusterGraph.from_dict(graph.to_dict()), rng.normal(30, size=(500, 2))
    assert (graph.label(old)[0] == -1).all()
    assert np.mean(graph.novelty(old) > 0.5) < 0.02
    assert graph.novelty([[-30, 30]])[0] > 0.5


def test_to_an_empty_model_everything_is_new():
    assert StreamClusterer().novelty([[1, 2]]).tolist() == [1]
