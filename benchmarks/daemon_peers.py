"""The daemon's peers, each run as a process of its own that prints its points per second.

    python -m benchmarks.daemon_peers PEER ADDRESS TOPIC POINTS

Timing starts after the first batch, and for the daemon after its first update.
"""

import sys
import time
from collections.abc import Iterator

import numpy as np

NODES = 256
WIDTH = 8
_BATCH = 10_000


def sample(count: int) -> np.ndarray:
    """Twenty blobs."""
    random = np.random.default_rng(0)
    centres = random.uniform(-20, 20, (20, WIDTH))
    return centres[random.integers(20, size=count)] + random.normal(size=(count, WIDTH))


def bare_poll(address: str, topic: str) -> Iterator[int]:
    from kafka import KafkaConsumer, TopicPartition

    consumer = KafkaConsumer(
        bootstrap_servers=address, auto_offset_reset="earliest", max_poll_records=_BATCH
    )
    consumer.assign([TopicPartition(topic, 0)])
    while True:
        yield sum(map(len, consumer.poll(1000).values()))


def hand_written(address: str, topic: str) -> Iterator[int]:
    import orjson
    from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition
    from sklearn.cluster import MiniBatchKMeans

    settings = {"bootstrap.servers": address, "group.id": "peer", "enable.auto.commit": False}
    consumer = Consumer(settings | {"fetch.queue.backoff.ms": 5})
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    model = MiniBatchKMeans(NODES, batch_size=_BATCH, compute_labels=False, random_state=0)
    while True:
        if messages := consumer.consume(_BATCH, 1):
            model.partial_fit(np.array([orjson.loads(m.value()) for m in messages], np.float32))
        yield len(messages)


def library(address: str, topic: str) -> Iterator[int]:
    from streamgas import StreamClusterer

    model, points = StreamClusterer(max_nodes=NODES), sample(200_000).astype(np.float32)
    while True:
        model.partial_fit(points)
        yield len(points)


def rate(batches: Iterator[int], total: int) -> float:
    done = first = next(filter(None, batches))
    started = time.perf_counter()
    while done < total:
        done += next(batches)
    return (done - first) / (time.perf_counter() - started)


if __name__ == "__main__":
    peer, address, topic, points = sys.argv[1:]
    peers = {each.__name__: each for each in (bare_poll, hand_written, library)}
    print(rate(peers[peer](address, topic), int(points)))
