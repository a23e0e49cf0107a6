"""One module per subcommand, each with a `command`, and the options that they share.

A module imports the engine inside its command, so that its `--help` never waits for numba.
"""

from pathlib import Path

import click

config_option = click.option(
    "-c",
    "--config",
    required=True,
    envvar="STREAMGAS_CONFIG",
    show_envvar=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The YAML configuration file.",
)
