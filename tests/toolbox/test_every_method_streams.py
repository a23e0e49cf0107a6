import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from streamgas import StreamClusterer
from streamgas.settings import LINKAGES, MEAN_LINKAGES, MEAN_METRICS, METRICS

PAIRINGS = [
    (method, metric)
    for method in LINKAGES
    for metric in METRICS
    if method != "auto" and (method not in MEAN_LINKAGES or metric in MEAN_METRICS)
]


def three_groups(metric):
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 3, 1200)
    if metric == "edit":
        words = ["alphabetical", "zoologists", "mnemonic trick"]
        return [words[group] + "".join(rng.choice(list("xyzw"), 2)) for group in truth], truth
    if metric == "semantic":
        topics = [
            "Will it rain in {} days?",
            "Send {} dollars to my bank",
            "Bake bread for {} hours",
        ]
        return [topics[group].format(rng.integers(2, 40)) for group in truth], truth
    points = np.array([[0, 180], [60, -40], [-60, -60]])[truth] + rng.normal(size=(1200, 2))
    if metric == "haversine":
        points[:, 1] = (points[:, 1] + 180) % 360 - 180  # the first group straddles the date line
    return points, truth


@pytest.mark.parametrize(("method", "metric"), PAIRINGS)
def test_it_finds_plain_groups_and_keeps_their_ids_through_a_save(method, metric, tmp_path):
    points, truth = three_groups(metric)
    model = StreamClusterer(
        linkage=method,
        metric=metric,
        p=3 if metric == "minkowski" else 2,
        n_clusters=3,
        max_nodes=96,
    )
    before = model.partial_fit(points[:600]).predict(points)
    model.save(tmp_path / "model")
    model = StreamClusterer.load(tmp_path / "model").partial_fit(points[600:])
    model.recluster()
    after = model.predict(points)
    assert adjusted_rand_score(truth, after) > 0.95
    assert (before == after).mean() > 0.9
