"""Opening a client, and saying in plain words why that failed.

Both libraries retry a bad certificate in silence until they time out, so a probe goes first.
"""

import socket
import ssl
import struct

from streamgasd.broker import security
from streamgasd.broker.client import BrokerError, Client, Refused
from streamgasd.settings.broker import KafkaSettings

_PROBE_SECONDS = 5
# ApiVersions v0 with no client id: the one request that every broker answers before a login.
_GREETING = struct.pack(">ihhih", 10, 18, 0, 0, -1)
_TLS_ALERT = b"\x15\x03"


def client_class(settings: KafkaSettings) -> type[Client]:
    if settings.library == "confluent-kafka":
        from streamgasd.broker.confluent import ConfluentClient

        return ConfluentClient
    from streamgasd.broker.kafka_python import KafkaPythonClient

    return KafkaPythonClient


def connect(settings: KafkaSettings, group: str) -> Client:
    """Return a client that the broker has accepted."""
    if "proxy.url" not in settings.options:
        _probe_any(settings)
    if settings.sasl and settings.sasl.mechanism == "OAUTHBEARER":
        security.token(settings.sasl)  # inside the libraries its failure would be lost
    try:
        return client_class(settings)(settings, group)
    except BrokerError as error:
        hint = "" if settings.sasl else " If the broker expects a login, set kafka.sasl."
        raise BrokerError(f"{error}{hint}") from None


def _probe_any(settings: KafkaSettings) -> None:
    context = security.tls_context(settings.tls) if settings.tls else None
    failures: list[BrokerError | Refused] = []
    for server in settings.bootstrap_servers:
        try:
            return _probe(server, context)
        except (BrokerError, Refused) as error:
            failures.append(error)
    raise max(failures, key=lambda error: isinstance(error, Refused))


def _probe(server: str, context: ssl.SSLContext | None) -> None:
    host, port = server.rsplit(":", 1)
    host = host.strip("[]")
    try:
        plain = socket.create_connection((host, int(port)), _PROBE_SECONDS)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BrokerError(f"Cannot reach the broker at {server}: {reason}.") from None
    try:
        with plain, context.wrap_socket(plain, server_hostname=host) if context else plain as link:
            link.sendall(_GREETING)
            answer = link.recv(4096)
    except ssl.SSLCertVerificationError as error:
        raise Refused(
            f"The TLS certificate of the broker at {server} cannot be verified: "
            f"{error.verify_message.rstrip('.')}. Check kafka.tls.ca_file and the broker's name."
        ) from None
    except OSError as error:
        if isinstance(error, ssl.SSLError) and "ALERT" in (error.reason or ""):
            raise Refused(
                f"The broker at {server} refused the TLS handshake ({error.reason}). If it asks "
                "for a client certificate, check kafka.tls.cert_file and key_file."
            ) from None
        answer = b""
    if answer.startswith(_TLS_ALERT):
        raise Refused(f"The broker at {server} expects TLS. Set kafka.tls.")
    if not answer:
        hint = " Check that it speaks TLS, and takes this client's certificate." if context else ""
        raise BrokerError(f"The broker at {server} does not answer.{hint}")
