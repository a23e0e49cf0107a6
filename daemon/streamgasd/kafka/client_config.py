"""The settings of both client libraries, and what the broker's error codes mean for us."""

from typing import Any

from streamgasd.kafka import security
from streamgasd.kafka.client import BrokerError, Refused
from streamgasd.settings.kafka import KafkaSettings

_NO_RIGHT = "Grant the rights listed in docs/security.md."
_TOO_LARGE = "Raise the topic's max.message.bytes, or allow DescribeConfigs so that it is known."
# The errors that no retry will cure, by their code in Kafka's protocol.
_ADVICE = {
    2: "Check the topic's settings: a compacted one takes only messages with keys.",
    10: _TOO_LARGE,
    17: "Check the topic's name.",
    18: _TOO_LARGE,
    23: "Another application uses this group. Choose another name.",
    26: "Set kafka.session_timeout within the broker's limits.",
    29: _NO_RIGHT,
    30: _NO_RIGHT,
    31: _NO_RIGHT,
    35: "The broker is too old for this.",
    37: "Check the number of partitions.",
    40: "Create the topic beforehand.",
    44: "Create the topic beforehand.",
    50: "Lower kafka.timeout, or raise the broker's transaction.max.timeout.ms.",
    53: _NO_RIGHT,
    87: "Check the topic's settings: a compacted one takes only messages with keys.",
}


def failure_for(code: int | None, text: str) -> BrokerError | Refused:
    """Return the exception for a Kafka error `code`, with the broker's `text` and our advice."""
    text = text.strip().rstrip(".:")
    if code in _ADVICE:
        return Refused(f"The broker refused: {text}. {_ADVICE[code]}")
    return BrokerError(f"{text}.")


def partition_fetch_bytes(partitions: int) -> int:
    """Return how much to fetch of each of so many partitions. A producer's batch fits in it."""
    return max((4 << 20) // max(partitions, 1), (1 << 20) + 1024)


def common_config(settings: KafkaSettings) -> dict[str, Any]:
    """Return the client settings that have the same name in both libraries."""
    return {
        "client.id": settings.client_id,
        "security.protocol": security.protocol(settings),
        "allow.auto.create.topics": False,
        "reconnect.backoff.max.ms": 1000,
        "retry.backoff.ms": 20,
        "enable.auto.commit": False,
        "isolation.level": "read_committed",
        "fetch.max.bytes": 8 << 20,
        "max.partition.fetch.bytes": partition_fetch_bytes(1),
        "session.timeout.ms": int(settings.session_timeout * 1000),
        "heartbeat.interval.ms": int(settings.session_timeout * 1000 / 8),
        "linger.ms": 5,
        "transaction.timeout.ms": int(settings.timeout * 2000),
    }
