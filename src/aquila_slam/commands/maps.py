"""`view` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from aquila_slam.commands.shared import console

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
