"""A load with known contents, and the audit of all that a daemon published about it."""

import threading
from collections import Counter
from datetime import datetime

from .deployment import blobs

EVERY_OUTPUT = {"assignments": True, "anomalies": True, "history": "2s", "include": "all"}


class Load:
    """Sends blobs over all partitions in the background.

    Every 50th message is broken. Now and then one lies far from all the others.
    """

    def __init__(self, deployment, per_second=2000):
        self._deployment, self._batch = deployment, per_second // 20
        self._partitions = deployment.partitions(deployment.topic)
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._send)
        self.good, self.bad = [], []

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._deployment.send([])

    def _send(self):
        while not self._stop.wait(0.05):
            first = self._deployment.sent
            messages = blobs(self._batch, seed=first)[0].tolist()
            if first // self._batch % 100 == 99:
                messages[0] = [(-1) ** (first // self._batch // 100) * first / 20, -first / 20]
            for index in range(self._batch):
                broken = (first + index) % 50 == 49
                (self.bad if broken else self.good).append(str(first + index))
                messages[index] = b"[1," if broken else messages[index]
            self._deployment.send(messages, self._partitions, flush=False)


def audit(deployment, load):
    """Assert the guarantee, and return the updates."""
    last = deployment.update(points_seen=len(load.good))
    assignments = deployment.read("assignments", at_least=len(load.good))
    rejections = deployment.read("rejected", at_least=len(load.bad))
    updates = deployment.read("clusters")
    announced = [
        {"sequence": each["sequence"], **event} for each in updates for event in each["events"]
    ]
    events = deployment.read("events", at_least=len(announced))

    assert updates[-1]["points_seen"] == last["points_seen"]
    assert Counter(each["id"] for each in assignments) == Counter(load.good)
    assert Counter(each["key"] for each in rejections) == Counter(load.bad)
    assert [each["sequence"] for each in updates] == list(range(1, len(updates) + 1))
    seen = [each["points_seen"] for each in updates]
    assert seen == sorted(seen)
    assert len(events) == len(announced)
    assert all(event.items() >= each.items() for event, each in zip(events, announced, strict=True))

    if deployment.settings["publish"].get("anomalies"):
        novel = sorted((each for each in assignments if each["novelty"] > 0.5), key=str)
        assert sorted(deployment.read("anomalies", at_least=len(novel)), key=str) == novel != []
        firsts = {}
        for each in updates:
            period = datetime.fromisoformat(each["stream_time"]).timestamp() // 2
            if period > max(firsts, default=0):
                firsts[period] = each
        assert deployment.read("history", at_least=len(firsts)) == list(firsts.values())

    ids = {each["sequence"]: {cluster["id"] for cluster in each["clusters"]} for each in updates}
    assert all(each["cluster"] in ids[each["sequence"]] | {-1} for each in assignments)
    settled = [ids[each["sequence"]] for each in updates if each["points_seen"] >= 2000]
    assert len(settled[0]) == 3
    assert all(each == settled[0] for each in settled)
    return updates
