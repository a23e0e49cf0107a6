"""The manual's examples and message formats, against a real daemon."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.programs import require
from watchers.schemas import validator
from watchers.stack import ROOT, running

UPDATE = r'\{.*"points_seen":\s*\d+.*'
# What each example of docs/subscribing.md prints first, in order.
FIRST_LINES = [
    UPDATE,
    r'\{.*"type":\s*"born".*',
    UPDATE,
    UPDATE,
    r"New clusters: \[\d+\]",
    r"p\d+ is (noise|in \d+)",
    r"Clusters: \[\d+, -1\]",
]


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def first_message(stack, suffix):
    command = [require("kcat"), "-C", "-b", stack.broker, "-t", f"{stack.name}.{suffix}", "-c1"]
    return json.loads(subprocess.check_output(command, timeout=60))


@pytest.mark.parametrize(
    ("example", "expected"),
    list(zip(blocks("subscribing.md"), FIRST_LINES, strict=True)),
    ids=range(len(FIRST_LINES)),
)
def test_each_example_prints_what_it_promises(stack, example, expected):
    language, code = example
    code = code.replace("127.0.0.1:9092", stack.broker).replace("127.0.0.1:9464", stack.listen)
    code = code.replace("orders", stack.name)
    if code.startswith(("kcat", "curl")):
        require(code.split()[0])
    command = [sys.executable, "-u", "-c", code] if language == "python" else ["sh", "-c", code]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": stack.config.parent, "env": {**os.environ, "PATH": path}, "text": True}
    with running(command, stdout=subprocess.PIPE, **options) as process:
        assert re.fullmatch(expected, process.stdout.readline().strip())


def test_real_updates_and_events_fit_their_schemas_as_the_manuals_examples_do(stack):
    update, event, *_ = (json.loads(code) for _, code in blocks("messages.md"))
    for kind, suffix, example in (("update", "clusters", update), ("event", "events", event)):
        real = first_message(stack, suffix)
        validator(kind).validate(real)
        validator(kind).validate(example)
        assert real.keys() == example.keys()


def test_assignments_rejections_and_graphs_have_the_fields_that_the_manual_gives(stack):
    *_, assignment, rejection = (json.loads(code) for _, code in blocks("messages.md"))
    produce = [require("kcat"), "-P", "-b", stack.broker, "-t", f"{stack.name}-points"]
    subprocess.run(produce, input='{"x": 40.7}', text=True, check=True)
    rejected = first_message(stack, "rejected")
    assert (rejected.keys(), rejected["cause"]) == (rejection.keys(), rejection["cause"])
    assert first_message(stack, "assignments").keys() == assignment.keys()
    section = (ROOT / "docs" / "messages.md").read_text().split("## The graph")[1]
    documented = {"schema", "name", *re.findall(r"`(\w+)`", section)}
    assert first_message(stack, "graph").keys() <= documented
