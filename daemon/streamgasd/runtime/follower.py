"""Following the publisher from another replica: its graph labels points, and the page shows it."""

import threading
from functools import partial

from streamgasd.kafka.graph_messages import GraphAssembler, contains_graph
from streamgasd.kafka.reading import follow_records
from streamgasd.pipeline import steps
from streamgasd.pipeline.shared_state import SharedState
from streamgasd.state.restoring import parse_update
from streamgasd.worker import Worker


def start(shared: SharedState) -> list[Worker]:
    """Start the threads that copy graphs, updates and steps into `shared`, and return them."""
    return [
        Worker("graphs", partial(_graphs, shared)),
        Worker("updates", partial(_updates, shared)),
        *([Worker("steps", partial(_steps, shared))] if shared.settings.shards > 1 else []),
    ]


def _graphs(shared: SharedState, stop: threading.Event) -> None:
    settings, assembler = shared.settings, GraphAssembler()
    for records in follow_records(settings.kafka, settings.name, "graph", contains_graph, stop):
        if published := assembler.feed(records):
            shared.set_graph_if_newer(published)
            if not stop.is_set():
                shared.status.show_graph(published.graph)


def _updates(shared: SharedState, stop: threading.Event) -> None:
    settings = shared.settings
    for records in follow_records(settings.kafka, settings.name, "clusters", bool, stop):
        for update in filter(None, map(parse_update, records)):
            if not stop.is_set():
                shared.status.show(update, shared.graph.graph if shared.graph else None)


def _steps(shared: SharedState, stop: threading.Event) -> None:
    kafka, name = shared.settings.kafka, shared.settings.name
    for records in follow_records(kafka, name, "shards", bool, stop, steps.PARTITION):
        if (step := steps.last_step(records)) and not stop.is_set():
            shared.step = step
