"""Labelling points from NAME.graph alone."""

import json

import numpy as np
from sklearn.metrics import adjusted_rand_score

from streamgas import ClusterGraph
from streamgasd.subscriber import GraphSubscriber


def rings(count, seed):
    random = np.random.default_rng(seed)
    ring = random.integers(2, size=count)
    radius = 1 + 2 * ring + random.normal(scale=0.1, size=count)
    angle = random.uniform(0, 2 * np.pi, count)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), ring


def test_a_chunked_graph_labels_concentric_rings_as_the_daemon_does(deploy, client):
    daemon = deploy(publish={"assignments": True})
    daemon.create(f"{daemon.name}.graph", cleanup_policy="compact", max_message_bytes=12_000)
    with GraphSubscriber.connect(daemon.address, daemon.name, client=client) as early:
        daemon.send(rings(10_000, seed=0)[0])
        replica = daemon.start()
        daemon.update(points_seen=10_000)
        fresh, truth = rings(200, seed=1)
        daemon.send([fresh.tolist()])
        sequence = daemon.update(points_seen=10_200)["sequence"]
        replica.stop()
        assert early.wait(sequence=sequence).sequence == sequence
    assert daemon.read("graph")[-1]["chunks"] > 1

    with GraphSubscriber.connect(daemon.address, daemon.name, client=client) as late:
        assert adjusted_rand_score(truth, late.label(fresh)[0]) > 0.95
    assigned = daemon.read("assignments", 10_001)[-1]
    chunks = [each for each in daemon.read("graph") if each["sequence"] == assigned[0]["sequence"]]
    used = ClusterGraph.from_dict(json.loads("".join(each["text"] for each in chunks)))
    clusters, scores = used.label(fresh)
    assert [each["cluster"] for each in assigned] == clusters.tolist()
    assert [each["outlier_score"] for each in assigned] == scores.tolist()
