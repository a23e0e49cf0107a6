"""Talking to Kafka, through kafka-python or confluent-kafka."""

from streamgasd.broker.checking import check_connection
from streamgasd.broker.reading import follow
from streamgasd.broker.sending import produce_all

__all__ = ["check_connection", "follow", "produce_all"]
