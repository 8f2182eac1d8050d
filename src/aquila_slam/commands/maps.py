"""`view`, `export` and `merge`."""

from pathlib import Path
from typing import Annotated

import typer

from aquila_slam.commands.shared import Assignments, Config, Output, console

Folder = Annotated[Path, typer.Argument(metavar="OUT", help="A folder that run wrote.")]


def view(folder: Folder) -> None:
    """Show the map and the trajectory in an Open3D window."""
    from aquila_slam.jobs.viewer import view

    view(folder)


def export(
    folder: Folder,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new .ply file. In OUT unless given.")
    ] = None,
    mesh: Annotated[
        bool, typer.Option("--mesh", help="A surface, through Open3D, in place of points.")
    ] = False,
) -> None:
    """Write the 3-D map as PLY."""
    from aquila_slam.jobs.export import export

    export(folder, file := output or folder / ("mesh.ply" if mesh else "map.ply"), mesh)
    console.print(f"Wrote {file}")


def merge(
    first: Annotated[Path, typer.Argument(metavar="A", help="The map whose frame and settings are kept.")],
    second: Annotated[Path, typer.Argument(metavar="B", help="A map that overlaps it.")],
    output: Output,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Join two saved maps, with their keep-out areas."""
    from aquila_slam.core.settings import load_settings
    from aquila_slam.jobs.merge import merge_maps

    summary, folder, _, notes = merge_maps(first, second, output, load_settings(config, assignments or ()))
    place = ", ".join(f"{each:.2f}" for each in summary["second_frame"]["position"])
    console.print(f"The origin of {second} is at ({place}) in {first}.")
    for line in (*summary["problems"], *notes):
        console.print(line)
    console.print(f"Wrote a map of {summary['map_points']:,} points and the grid to {folder}")
