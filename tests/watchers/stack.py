"""The Compose stack's producer and daemon as plain processes, on a real broker."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import yaml

from watchers.fetching import eventually, get

ROOT = Path(__file__).parents[2]
COMPOSE = ROOT / "deploy" / "compose"
STREAMGAS = [sys.executable, "-m", "streamgasd"]


@contextmanager
def running(command, **options):
    """Run a program, and end it and its children with the block."""
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def server(command, log):
    """Run a server that picks its own port, and yield the address that it logs."""

    def address():
        if process.poll() is not None:
            raise RuntimeError(f"{command} ended:\n{log.read_text()}")
        found = re.search(r"(?:page is at|Listening on).*?(127\.0\.0\.1:\d+)", log.read_text())
        assert found
        return found[1]

    with log.open("w") as stderr, running(command, stderr=stderr) as process:
        try:
            yield eventually(address)
        finally:
            print(log.read_text())  # shown with a failure


class Stack:
    def __init__(self, broker, folder, name, **kafka):
        self.broker, self.name = broker, name
        self.config = folder / "streamgas.yaml"
        settings = yaml.safe_load((COMPOSE / "streamgas.yaml").read_text())
        settings["input"]["topic"] = f"{name}-points"
        settings["kafka"].update(kafka, bootstrap_servers=broker)
        settings.update(name=name, http={"listen": "127.0.0.1:0"}, publish={"assignments": True})
        self.config.write_text(yaml.safe_dump(settings))

    def producer(self):
        return running([sys.executable, COMPOSE / "produce_demo.py", self.config])

    @contextmanager
    def daemon(self):
        log = self.config.with_suffix(".log")
        with server([*STREAMGAS, "run", "-c", self.config], log) as self.listen:
            self.url = f"http://{self.listen}/"
            yield

    def wait_for(self, path, code=200):
        """Return the path's body, once it answers with this status."""

        def answer():
            status, body = get(self.url + path)
            assert status == code, body
            return body

        return eventually(answer)
