"""Options and output that several subcommands have in common."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from aquila_slam.outputs.findings import SCORE_NAMES

# File and topic names are never markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

Input = Annotated[Path, typer.Argument(metavar="INPUT", help="A ROS bag, a pcap or a folder of scans.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")]
Config = Annotated[Path | None, typer.Option(help="A YAML file of settings.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting.")
]
Topic = Annotated[str | None, typer.Option(help="Needed only where there are several.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler. Local processes unless given.")
]
Seed = Annotated[int, typer.Option(min=0, help="Chooses the layout, the mounts and the noise.")]


def print_scores(scores: Mapping[str, float | None]) -> None:
    for name, score in scores.items():
        if score is not None:
            console.print(f"{SCORE_NAMES[name]:<34}{score:>10.4f}")


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=console, refresh_per_second=4
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)
