"""The `aquila-slam` command. Each subcommand imports what it needs, so that help is quick."""

import gc
import os
import sys

import typer

from aquila_slam.commands import inspection, mapping, maps, simulation, training
from aquila_slam.core.errors import UserError

app = typer.Typer(
    help="LiDAR and radar SLAM for places where things move.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    mapping.run,
    mapping.demo,
    inspection.inspect,
    mapping.calibrate,
    maps.merge,
    maps.view,
    maps.export,
    simulation.simulate,
    simulation.evaluate,
    training.train,
    training.tune,
):
    app.command()(command)
app.command("compile")(mapping.compile_kernels)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny, and idle BLAS threads spin
    gc.set_threshold(200_000)  # imports make a great many objects, and scans make hardly any garbage
    try:
        app()
    except UserError as error:
        sys.exit("Error: " + " ".join(str(error).splitlines()))
    finally:
        gc.freeze()  # else Python spends a quarter of a second on them as it exits
