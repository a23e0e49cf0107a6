from contextlib import ExitStack

import pytest

from support.deployment import CLIENTS, Deployment, merged


@pytest.fixture(params=CLIENTS)
def client(request):
    """A test that asks for this runs once with each client library."""
    return request.param


@pytest.fixture
def deploy(request, tmp_path):
    """Make a `Deployment` that publishes and fails over quickly."""
    library = request.getfixturevalue("client") if "client" in request.fixturenames else CLIENTS[0]
    quick = {
        "kafka": {"client": library, "session_timeout": "2s"},
        "publish": {"interval": "200ms"},
    }
    with ExitStack() as stack:

        def make(partitions=1, address=None, **sections):
            address = address or request.getfixturevalue("kafka_broker")
            deployment = Deployment(address, tmp_path, partitions, **merged(quick, sections))
            return stack.enter_context(deployment)

        yield make
