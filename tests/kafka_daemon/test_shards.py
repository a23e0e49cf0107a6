"""Several shards, and replicas that come and go."""

import signal
from collections import Counter

from sklearn.metrics import adjusted_rand_score

from support.audit import EVERY_OUTPUT, Load, audit
from support.deployment import CENTRES, blobs, ids

OWNED = "streamgas_shards_owned"


def test_a_frozen_owner_is_replaced_and_changes_nothing_when_it_wakes(deploy, client):
    daemon = deploy(4, shards=4, publish=EVERY_OUTPUT)
    with Load(daemon, per_second=1000) as load:
        first = daemon.start()
        first.until(lambda: daemon.records("assignments"))
        second = daemon.start()
        second.until(lambda: first.metric(OWNED) == second.metric(OWNED) == 2)
        second.ready()
        first.signal(signal.SIGSTOP)
        second.until(lambda: second.metric(OWNED) == 4)
        second.ready()
        first.signal(signal.SIGCONT)
        first.until(lambda: first.metric(OWNED) == second.metric(OWNED) == 2)
        first.ready()
        second.kill()
    audit(daemon, load)
    first.stop()


def test_a_standby_shows_the_clusters_and_takes_over(deploy, client):
    daemon = deploy()
    daemon.send(blobs(2000)[0])
    replicas = [daemon.start(), daemon.start()]
    before = daemon.update(points_seen=2000)
    daemon.until(lambda: all(each.get("/-/ready")[0] == 200 for each in replicas))
    daemon.until(lambda: sorted(each.metric(OWNED) for each in replicas) == [0, 1])
    standby, owner = sorted(replicas, key=lambda each: each.metric(OWNED))
    standby.until(lambda: '"points_seen":2000' in standby.get("/api/clusters")[1].replace(" ", ""))
    owner.kill()
    daemon.send(blobs(100)[0])
    assert ids(daemon.update(points_seen=2100)) == ids(before)


def test_shards_that_each_see_one_cluster_share_ids_and_features(deploy):
    daemon = deploy(4, shards=4, publish={"assignments": True})
    points, truth = blobs(3000, centres=CENTRES[1:])
    # The publisher's own partition stays empty, and each shard would order the fields its own way.
    rows = [
        {"y": y, "x": x} if label == 1 else {"x": x, "y": y}
        for (x, y), label in zip(points.tolist(), truth, strict=True)
    ]
    daemon.send(rows, partitions=truth + 1)
    daemon.start()
    update = daemon.update(points_seen=3000)
    centroids = [
        dict(zip(update["features"], c["centroid"], strict=True)) for c in update["clusters"]
    ]
    assert sorted([round(each["x"]), round(each["y"])] for each in centroids) == sorted(
        CENTRES[1:].tolist()
    )
    labels = {each["id"]: each["cluster"] for each in daemon.read("assignments", 3000)}
    assert adjusted_rand_score(truth, [labels[str(key)] for key in range(3000)]) > 0.95


def test_reshard_keeps_the_model_and_learns_nothing_twice(deploy, client):
    daemon = deploy(4, publish={"assignments": True})
    updates = []
    for shards in (1, 3, 2):
        daemon.configure(shards=shards)
        if updates:
            assert f"now has {shards} shard(s)" in daemon.command("reshard").stderr
        daemon.send(blobs(2000, seed=shards)[0], partitions=range(4))
        replica = daemon.start()
        updates.append(daemon.update(points_seen=daemon.sent))
        daemon.read("assignments", daemon.sent)
        replica.stop()
    assert ids(updates[0]) == ids(updates[1]) == ids(updates[2])
    assigned = Counter(each["id"] for each in daemon.read("assignments"))
    assert assigned == Counter(map(str, range(6000)))
    assert "6,000 points" in daemon.command("export", daemon.folder / "joined.model").stderr
