import re
from pathlib import Path

import pytest

from streamgasd.errors import UsageError
from streamgasd.settings import load_settings

SECURITY_PAGE = Path(__file__).parents[2] / "docs" / "security.md"


@pytest.fixture
def load(tmp_path):
    def with_section(text):
        path = tmp_path / "daemon.yaml"
        path.write_text(f"name: n\ninput: {{topic: t}}\n{text}")
        return load_settings(path).kafka

    return with_section


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("options: {acks: 1}", "acks would break the guarantee"),
        ("options: {isolation_level: read_uncommitted}", "would break the guarantee"),
        ("options: {enable.auto.commit: true}", "would break the guarantee"),
        ("options: {ssl.endpoint.identification.algorithm: none}", "is set by kafka.tls"),
        ("options: {fetch.max.byte: 1}", "has no fetch.max.byte"),
        ("options: {linger.ms: hunter2}", "linger.ms"),
        ("sasl: {mechanism: PLAIN, password: hunter2}", "username"),
        ("sasl: {mechanism: OAUTHBEARER}", "needs one of token"),
        (
            "sasl: {mechanism: OAUTHBEARER, username: u, password: hunter2, token_url: 'http://a'}",
            "must start with https",
        ),
        ("tls: {ca_file: nowhere.pem}", "cannot read"),
    ],
)
def test_a_harmful_or_unusable_setting_is_refused_offline(load, client, extra, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        load(f"kafka: {{bootstrap_servers: a, client: {client}, {extra}}}")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("tls", "on"), [("true", True), ("{}", True), ("", True), ("false", False)]
)
def test_naming_tls_never_gives_plain_text_by_accident(load, tls, on):
    assert (load(f"kafka:\n  bootstrap_servers: a\n  tls: {tls}").tls is not None) == on


def test_the_examples_on_the_security_page_load(load, tmp_path, monkeypatch):
    for name in ("ca.pem", "client.pem", "client.key"):
        (tmp_path / name).touch()
    for name in ("KEY_PASSWORD", "KAFKA_PASSWORD"):
        monkeypatch.setenv(name, "hunter2")
    examples = re.findall(r"```yaml\n(.*?)```", SECURITY_PAGE.read_text(), re.S)
    assert len(examples) > 3
    assert all("hunter2" not in repr(load(example)) for example in examples)
