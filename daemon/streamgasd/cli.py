"""The `streamgas` command: finds a subcommand and turns its failures into exit statuses."""

import atexit
import gc
import os
import sys
from importlib import import_module

import click

from streamgas import EmbeddingModelError, ModelFileError, SettingsError
from streamgasd.errors import RunError, UsageError
from streamgasd.observability.logs import printable
from streamgasd.suggest import advice

# The summaries live here so that `--help` imports no subcommand.
COMMANDS = {
    "demo": "Run the whole daemon on a built-in stream, with no broker.",
    "cluster": "Cluster the rows of a file.",
    "check": "Validate a configuration file.",
    "run": "Run the daemon.",
    "send": "Produce a file's rows to the input topic.",
    "watch": "Follow the cluster updates.",
    "name": "Give a cluster a name that lasts.",
    "recut": "Cut a saved or live model again, without relearning.",
    "plot": "Draw the dendrogram and the gas.",
    "export": "Write the live model to a file.",
    "reset": "Start afresh, without reissuing ids.",
    "reshard": "Change the number of shards, keeping what was learned.",
}
INTERRUPTED = 130


class LazyGroup(click.Group):
    """Imports only the subcommand that is called, and reports its errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if not ctx.resilient_parsing and not cmd_name.startswith("-"):
                ctx.fail(f"No such command {cmd_name!r}. {advice(cmd_name, list(COMMANDS))}")
            return None
        return import_module(f"streamgasd.commands.{cmd_name}").command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader has all that it wants. Python flushes once more on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except (UsageError, SettingsError, ModelFileError, EmbeddingModelError) as error:
            _fail(ctx, error, status=2)
        except (RunError, OSError) as error:
            _fail(ctx, error, status=1)


def _fail(ctx: click.Context, error: Exception, status: int) -> None:
    lines = map(printable, str(error).split("\n"))
    click.echo("Error: " + "\n".join(lines), err=True)
    ctx.exit(status)


@click.group("streamgas", cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="streamgas", prog_name="streamgas")
def main() -> None:
    """Find clusters in a stream or a file, and follow them as they change."""
    # Imports make a million objects and no garbage. Searching them slows both start and exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
