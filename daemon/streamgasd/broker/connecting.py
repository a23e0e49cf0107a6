"""Opening a client of the chosen library. The libraries load only here, since that takes time."""

from streamgasd.broker.client import BrokerError, Client
from streamgasd.broker.probe import probe
from streamgasd.settings.broker import KafkaSettings


def client_class(settings: KafkaSettings) -> type[Client]:
    if settings.library == "confluent-kafka":
        from streamgasd.broker.confluent import ConfluentClient

        return ConfluentClient
    from streamgasd.broker.kafka_python import KafkaPythonClient

    return KafkaPythonClient


def connect(settings: KafkaSettings, group: str) -> Client:
    """Return a client that the broker has accepted."""
    if "proxy.url" not in settings.options:
        probe(settings)
    try:
        return client_class(settings)(settings, group)
    except BrokerError as error:
        login = "" if settings.sasl else ", and set kafka.sasl if it expects a login"
        raise BrokerError(f"{error} Check the address that the broker advertises{login}.") from None
