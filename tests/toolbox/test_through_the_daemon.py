import json

import pytest
from benchmarks.generated_text import log_lines
from matplotlib.image import imread

from support.deployment import Deployment, blobs, ids

QUICK = {"kafka": {"session_timeout": "2s"}, "publish": {"interval": "200ms"}}


def test_sharded_log_lines_keep_their_clusters_through_a_restart(kafka_broker, tmp_path):
    lines, truth = log_lines("logins", 3000)
    sections = {"input": {"format": "text"}, "model": {"metric": "edit"}, "shards": 2}
    with Deployment(kafka_broker, tmp_path, 2, **QUICK, **sections) as daemon:
        daemon.send([line.encode() for line in lines[:2000]], partitions=(0, 1))
        replica = daemon.start()
        before = daemon.update(2000)
        replica.stop()
        daemon.send([line.encode() for line in lines[2000:]], partitions=(0, 1))
        daemon.start()
        after = daemon.update(3000)
    statements = [truth[lines.index(cluster["representative"])] for cluster in after["clusters"]]
    assert sorted(statements) == sorted(set(truth))
    assert ids(after) == ids(before)


def test_the_live_graph_is_recut_and_drawn_while_the_daemon_runs_on(kafka_broker, tmp_path):
    model = {"linkage": "chameleon", "n_clusters": 3, "max_nodes": 128}
    with Deployment(kafka_broker, tmp_path, model=model, **QUICK) as daemon:
        assert "no graph yet" in daemon.command("recut").stderr
        daemon.send(blobs(3000)[0])
        daemon.start()
        update = daemon.update(3000)

        as_it_is = json.loads(daemon.command("recut").stdout)
        assert ids(as_it_is) == ids(update)
        finer = json.loads(daemon.command("recut", "--linkage", "ward", "-k", 7).stdout)
        assert (finer["linkage"], len(finer["clusters"])) == ("ward", 7)
        shares = [cluster["share"] for cluster in finer["clusters"]]
        assert sum(shares) + finer["noise_share"] == pytest.approx(1)

        assert daemon.command("plot", "-k", 2, "-o", tmp_path / "live.png").returncode == 0
        assert imread(tmp_path / "live.png").std() > 0.05
        assert len(daemon.update(3000)["clusters"]) == 3
