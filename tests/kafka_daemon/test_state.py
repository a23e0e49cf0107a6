"""Checkpoints: resuming, refusing, resetting, exporting, and starting from a file."""

import numpy as np
import pytest

from streamgas import StreamClusterer
from support.deployment import blobs, eventually, ids


def learn(daemon, points, total=None):
    """Run a replica just long enough to learn these points, and return its last update."""
    daemon.send(points)
    replica = daemon.start()
    update = daemon.update(points_seen=total or len(points))
    replica.stop()
    return update


def refusal(daemon, status):
    result = daemon.command("run")
    assert result.returncode == status, result.stderr
    return result.stderr


def test_a_killed_daemon_ends_with_the_gas_of_an_unbroken_library_run(deploy, client):
    daemon = deploy()
    points = blobs(9000)[0]
    replica = daemon.start()
    for stop in (6000, 6100, 6200, 8000, 8100, 9000):  # small steps go to the journal
        daemon.send(points[daemon.sent : stop])
        daemon.update(points_seen=stop)
        if stop == 6200:
            replica.kill()
            replica = daemon.start()
    path = daemon.folder / "live.model"
    assert daemon.command("export", path).returncode == 0

    exported, unbroken = StreamClusterer.load(path), StreamClusterer().partial_fit(points)
    ours, theirs = (model.learner_.snapshot() for model in (exported, unbroken))
    np.testing.assert_array_equal(ours.nodes, theirs.nodes)
    np.testing.assert_array_equal(ours.mass, theirs.mass)
    assert set(exported.predict(points)) - {-1} == set(ids(daemon.update(points_seen=9000)))


def test_other_features_or_metric_are_refused_and_another_cut_or_size_is_not(deploy):
    daemon = deploy(input={"features": ["x", "y"]})
    rows = [{"x": x, "y": y, "z": 1} for x, y in blobs(2000)[0].tolist()]
    before = learn(daemon, rows)
    stored = len(daemon.records("state"))
    good = daemon.settings
    for change, cause in [
        ({"input": {"features": ["x", "z"]}}, "other features: x, y"),
        ({"model": {"metric": "manhattan"}}, "metric euclidean, not manhattan"),
        ({"shards": 2}, "streamgas reshard"),
    ]:
        daemon.settings = good
        daemon.configure(**change)
        assert cause in refusal(daemon, status=2)
    assert len(daemon.records("state")) == stored

    daemon.settings = good
    daemon.configure(model={"linkage": "ward", "n_clusters": 3, "max_nodes": 20})
    daemon.start()
    after = daemon.update(points_seen=2000, after=before["sequence"])
    assert after["model"]["nodes"] <= 20
    assert ids(after) == ids(before)


@pytest.mark.parametrize("key", ["gas/0", "head"])
def test_a_damaged_checkpoint_stays_until_reset_which_reissues_nothing(deploy, key):
    daemon = deploy()
    before = learn(daemon, blobs(2000)[0])
    value = [each.value() for each in daemon.records("state") if each.key().decode() == key][-1]
    daemon.producer.produce(f"{daemon.name}.state", value[:-1] + bytes([value[-1] ^ 1]), key)
    daemon.producer.flush()
    stored = len(daemon.records("state"))

    message = refusal(daemon, status=1)
    assert "checksum" in message and "streamgas reset" in message
    assert len(daemon.records("state")) == stored

    assert daemon.command("reset").returncode == 0
    daemon.start()
    after = daemon.update(points_seen=2000, after=before["sequence"])
    assert min(ids(after)) > max(ids(before))


def test_reset_refuses_while_a_replica_runs(deploy, client):
    daemon = deploy()
    daemon.send(blobs(500)[0])
    daemon.start()
    daemon.update(points_seen=500)
    result = daemon.command("reset")
    assert result.returncode == 1 and "Stop them all first" in result.stderr
    daemon.send(blobs(1)[0])
    daemon.update(points_seen=501)


def test_model_initial_starts_from_a_file_and_only_once(deploy, tmp_path):
    import pandas as pd

    model = StreamClusterer().partial_fit(pd.DataFrame(blobs(3000)[0], columns=["x", "y"]))
    learned = model.recluster().to_dict()
    model.save(tmp_path / "first.model")
    daemon = deploy(model={"initial": "first.model"}, input={"features": ["y", "x"]})
    assert "other features: x, y" in refusal(daemon, status=2)

    daemon.configure(input={"features": None})
    rows = [{"extra": 1.5, "y": y, "x": x} for x, y in blobs(100, seed=1)[0].tolist()]
    update = learn(daemon, rows, total=3100)
    assert (ids(update), update["features"]) == (ids(learned), ["x", "y"])
    learn(daemon, rows, total=3200)


def test_a_directory_resumes_locks_and_refuses_damage(deploy, client, tmp_path):
    daemon = deploy(state={"directory": "state"}, publish={"assignments": True})
    daemon.send(blobs(2000)[0])
    replica = daemon.start()
    before = daemon.update(points_seen=2000)
    assert "allows one replica" in refusal(daemon, status=1)
    replica.kill()
    assert ids(learn(daemon, blobs(100)[0], total=2100)) == ids(before)
    assert {each["id"] for each in daemon.read("assignments", 2100)} == set(map(str, range(2100)))
    assert daemon.partitions(f"{daemon.name}.state") == []

    largest = max((tmp_path / "state").iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(cut_short := largest.read_bytes()[:-9])
    assert "streamgas reset" in refusal(daemon, status=1)
    assert largest.read_bytes() == cut_short
    last = daemon.read("clusters")[-1]
    assert daemon.command("reset").returncode == 0
    daemon.start()
    assert min(ids(daemon.update(2100, after=last["sequence"]))) > max(ids(before))


def test_a_state_topic_that_would_expire_is_refused(deploy, client):
    daemon = deploy()
    daemon.create(f"{daemon.name}.state", cleanup_policy="compact,delete")
    assert "would let an idle model expire" in refusal(daemon, status=1)


def test_a_large_model_is_cheap_to_keep_and_survives_compaction(deploy, client):
    daemon = deploy(input={"format": "float32", "dimensions": 384})
    state = f"{daemon.name}.state"
    prompt = {"segment_bytes": 2 << 20, "min_cleanable_dirty_ratio": 0.01, "delete_retention_ms": 0}
    daemon.create(state, cleanup_policy="compact", **prompt)
    centres = np.random.default_rng(0).normal(size=(3, 384)) * 5
    replica = daemon.start()
    for round_ in range(1, 4):
        points = blobs(10_000, round_, centres)[0].astype("<f4")
        daemon.send([rows.tobytes() for rows in np.split(points, 50)])
        daemon.update(points_seen=10_000 * round_)

    def stored():
        return sum(len(record.value() or b"") for record in daemon.records("state"))

    written = stored()
    for count in range(1, 6):
        daemon.send([points[0].tobytes()])
        before = daemon.update(points_seen=30_000 + count)
    trickle = stored() - written
    replica.kill()
    path = daemon.folder / "live.model"
    assert daemon.command("export", path).returncode == 0
    assert path.stat().st_size > 10e6 > trickle

    eventually(lambda: daemon.first_message_offset("state") > 20)
    daemon.start()
    daemon.send([points[0].tobytes()])
    assert ids(daemon.update(points_seen=30_006)) == ids(before)
