"""Sentences through the daemon, and the names that people give to clusters."""

import json

from sklearn.metrics import adjusted_rand_score

from streamgasd.subscriber import GraphSubscriber
from support.deployment import blobs
from support.sentences import CLS_POOLING, TOPICS, model_folder, sentences


def test_sentences_become_labelled_topics_across_shards_and_restarts(deploy, tmp_path):
    daemon = deploy(
        2,
        shards=2,
        input={"describe": ["queue"]},
        model={"metric": "semantic", "linkage": "ward", "n_clusters": 3},
        publish={"assignments": True},
    )
    texts, topics = sentences(700)
    messages = [{"text": t, "queue": topic[:3]} for t, topic in zip(texts, topics, strict=True)]
    daemon.send(messages[:600], partitions=(0, 1))
    replica = daemon.start()
    daemon.update(points_seen=600)
    daemon.send(messages[600:699], partitions=(0, 1))  # few enough to go to the journal
    before = daemon.update(points_seen=699)
    replica.kill()

    daemon.configure(model={"embedding_model": model_folder(tmp_path / "other", CLS_POOLING)})
    refused = daemon.command("run")
    assert refused.returncode == 2
    assert "does not suit model.embedding_model" in refused.stderr

    daemon.configure(model={"embedding_model": model_folder(tmp_path / "same")})
    daemon.send(messages[699:])
    daemon.start()
    update = daemon.update(points_seen=700)
    assert {c["id"]: c["label"] for c in update["clusters"]} == {
        c["id"]: c["label"] for c in before["clusters"]
    }
    for cluster in update["clusters"]:
        [topic] = set(cluster["label"].split()) & set(TOPICS)
        assert cluster["top"]["queue"] == [{"value": topic[:3], "share": 1.0}]
        assert all(topic in text for text in cluster["samples"])
    assigned = {int(each["id"]): each["cluster"] for each in daemon.read("assignments", 700)}
    assert adjusted_rand_score(topics, [assigned[key] for key in range(700)]) > 0.9
    with GraphSubscriber.connect(daemon.address, daemon.name) as subscriber:
        assert adjusted_rand_score(topics, subscriber.label(texts)[0]) > 0.95


def test_a_name_reaches_a_running_or_stopped_daemon_and_lasts(deploy, client):
    daemon = deploy()

    def await_names(expected):
        def names():
            update = json.loads(daemon.records("clusters")[-1].value())
            return {each["id"]: each["name"] for each in update["clusters"] if "name" in each}

        daemon.until(lambda: names() == expected)

    daemon.send(blobs(3000)[0])
    replica = daemon.start()
    first, second, third = (each["id"] for each in daemon.update(points_seen=3000)["clusters"])
    assert daemon.command("name", first, "Café regulars").returncode == 0
    assert daemon.command("name", second, "Mistaken").returncode == 0
    await_names({first: "Café regulars", second: "Mistaken"})
    replica.stop()

    assert daemon.command("name", second, "").returncode == 0
    assert daemon.command("name", third, "Night shift").returncode == 0
    unknown = daemon.command("name", 999, "Nobody")
    assert (unknown.returncode, "no cluster 999" in unknown.stderr) == (2, True)
    daemon.start()
    await_names({first: "Café regulars", third: "Night shift"})
