import subprocess
import sys

import pytest

from streamgasd.cli import COMMANDS

CONFIG = "name: a\nkafka: {bootstrap_servers: '127.0.0.1:9092'}\ninput: {topic: t}\n"
COMMAND = [sys.executable, "-m", "streamgasd"]


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["check", "-c", "c.yaml"], *([name, "--help"] for name in COMMANDS)],
    ids=" ".join,
)
def test_help_and_check_never_import_numba(tmp_path, arguments):
    (tmp_path / "c.yaml").write_text(CONFIG)
    command = [sys.executable, "-X", "importtime", "-m", "streamgasd", *arguments]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    assert result.stdout
    assert "click" in result.stderr
    assert "numba" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["clustr"], "Did you mean cluster?"),
        (["check"], "--config"),
        (["check", "-c", "absent.yaml"], "Cannot read absent.yaml"),
        (["check", "-c", "."], "directory"),
        (["cluster", "absent.csv"], "Cannot read absent.csv"),
        (["cluster", "."], "Is a directory"),
    ],
)
def test_a_bad_call_exits_with_2_and_says_why(streamgas, arguments, expected):
    result = streamgas(*arguments)
    assert (result.status, result.out) == (2, "")
    assert expected in result.err


def test_the_environment_can_name_the_configuration(streamgas, tmp_path, monkeypatch):
    (tmp_path / "c.yaml").write_text(CONFIG)
    monkeypatch.setenv("STREAMGAS_CONFIG", "c.yaml")
    assert streamgas("check")[:2] == (0, "c.yaml is valid.\n")


def test_an_error_cannot_steer_the_terminal(streamgas, tmp_path):
    (tmp_path / "c.yaml").write_text(CONFIG + '"\\e]0;x\\a": 1\n')
    assert "\\x1b]0;x\\x07" in streamgas("check", "-c", "c.yaml").err


def test_a_reader_that_leaves_early_causes_no_error(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "1.5,2.5\n3.5,4.5\n" * 50_000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "cluster", tmp_path / "a.csv"], **pipes) as process:
        assert process.stdout.readline() == b"x,y,cluster\n"
        process.stdout.close()
        errors = process.stderr.read()
    assert process.returncode == 0
    assert b"Error" not in errors


def test_a_full_disk_is_a_failure_at_run_time(streamgas):
    result = streamgas("cluster", "-", "-o", "/dev/full", stdin="x\n1.5\n2.5\n")
    assert result.status == 1
    assert "No space left" in result.err
