"""`streamgas watch` on a real broker, with updates that the test writes itself."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest
from kafka import KafkaProducer

from watchers import scenes
from watchers.stack import STREAMGAS, Stack, running


class Publisher:
    def __init__(self, stack):
        self.watch = [*STREAMGAS, "watch", "-c", stack.config]
        self.update = scenes.three_blobs(stack.name).update
        self._topic = f"{stack.name}.clusters"
        self.producer = KafkaProducer(bootstrap_servers=stack.broker, transactional_id=stack.name)
        self.producer.init_transactions()

    def send(self, value, commit=True):
        self.producer.begin_transaction()
        self.producer.send(self._topic, value).get(timeout=60)
        (self.producer.commit_transaction if commit else self.producer.abort_transaction)()

    def publish(self, sequence, commit=True, **changes):
        self.send(json.dumps({**self.update, "sequence": sequence, **changes}).encode(), commit)


@pytest.fixture
def publisher(kafka_broker, tmp_path):
    publisher = Publisher(Stack(kafka_broker, tmp_path, f"watch-{tmp_path.name}"))
    publisher.publish(1)
    yield publisher
    publisher.producer.close()


def test_a_late_watcher_starts_at_the_present_and_sees_only_committed_updates(publisher):
    publisher.publish(2)
    publisher.publish(666, commit=False)
    with running(publisher.watch, stdout=subprocess.PIPE) as watch:
        assert json.loads(watch.stdout.readline()) == {**publisher.update, "sequence": 2}
        publisher.publish(667, commit=False)
        publisher.send(b"not an update")
        publisher.publish(3)
        assert json.loads(watch.stdout.readline())["sequence"] == 3


def test_once_prints_the_present_and_exits(publisher):
    result = subprocess.run([*publisher.watch, "--once"], capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")
    assert json.loads(result.stdout) == publisher.update


def test_a_reader_that_leaves_ends_it_quietly(publisher):
    with running(publisher.watch, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as watch:
        watch.stdout.readline()
        watch.stdout.close()
        publisher.publish(2)
        assert (watch.wait(60), watch.stderr.read()) == (0, b"")


def test_a_terminal_gets_a_table_with_the_events_and_ctrl_c_ends_it_quietly(publisher):
    screen, terminal = pty.openpty()

    def read_until(words):
        text = b""
        while words not in re.sub(rb"\x1b\[[\d;?]*\w", b"", text):
            text += os.read(screen, 65536)
        return text

    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "120", "LINES": "30"}
    with running(
        publisher.watch, stdout=terminal, stderr=subprocess.PIPE, env=environment
    ) as watch:
        os.close(terminal)
        assert b"label" in read_until(b"born")
        publisher.publish(2, events=[{"type": "split", "from": [3], "to": [3, 9]}])
        assert b"update 2" in read_until(b"split   3 into 3, 9")
        watch.send_signal(signal.SIGINT)
        assert (watch.wait(60), watch.stderr.read()) == (130, b"")
    os.close(screen)
