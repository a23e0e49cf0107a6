"""`streamgas plot`: a picture of the gas and its dendrogram."""

from pathlib import Path
from typing import Any

import click

from streamgasd.commands.recut import chosen_graph, graph_options
from streamgasd.errors import UsageError


@click.command("plot")
@graph_options
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The picture to write: .png, .svg or .pdf.",
)
def command(model: Path | None, config: Path | None, output: Path, **options: Any) -> None:
    """Draw a saved MODEL or the live graph: its nodes by cluster, and its dendrogram."""
    from streamgas.plot import check_target, save_plot

    try:
        check_target(output)
    except ValueError as error:
        raise UsageError(str(error)) from error
    graph, _ = chosen_graph(model, config, options)
    try:
        save_plot(graph, output)
    except OSError as error:
        raise UsageError(f"Cannot write {output}: {error.strerror}.") from error
