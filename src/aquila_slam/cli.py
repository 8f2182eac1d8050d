"""The `aquila-slam` command. Each subcommand imports what it needs, so that help is quick."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from aquila_slam.core.errors import UserError

if TYPE_CHECKING:
    from aquila_slam.core.settings import Settings
    from aquila_slam.inputs.recording import Recording

app = typer.Typer(
    help="LiDAR and radar SLAM for places where things move.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
# File and topic names are never markup.
console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

Output = Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")]
Labels = Annotated[bool, typer.Option("--labels", help="Also write labels/ and radar.csv.")]
Seed = Annotated[int, typer.Option(min=0, help="Chooses the layout, the mounts and the noise.")]

DEMO_SECONDS = 30.0
SCORE_NAMES = {
    "distance": "Distance, m",
    "ate": "ATE, m",
    "rpe": "Relative error over 10 m, m",
    "rpe_degrees": "Relative error over 10 m, degrees",
    "moving_iou": "Moving IoU, %",
    "moving_precision": "Moving precision, %",
    "moving_recall": "Moving recall, %",
    "static_called_moving": "Static points called moving, %",
    "map_sa": "Map SA, %",
    "map_da": "Map DA, %",
    "map_aa": "Map AA, %",
}


@app.command()
def run(
    recording: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A ROS bag, or a folder of .bin or .pcd scans.")
    ],
    output: Output,
    labels: Labels = False,
    config: Annotated[Path | None, typer.Option(help="A YAML file of settings.")] = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting.")
    ] = None,
    lidar_topic: Annotated[str | None, typer.Option(help="Needed only where there are several.")] = None,
    radar_topic: Annotated[str | None, typer.Option(help="Needed only where there are several.")] = None,
    no_radar: Annotated[bool, typer.Option("--no-radar", help="Use the LiDAR alone.")] = False,
    rate: Annotated[float | None, typer.Option(help="Scans a second, for a folder. 10 unless given.")] = None,
) -> None:
    """Map a recording: write its trajectory, a 3-D map and a Nav2 grid, without what moves."""
    from aquila_slam.core.settings import load_settings
    from aquila_slam.inputs.recording import open_recording

    options = {
        "lidar_topic": lidar_topic,
        "radar_topic": radar_topic,
        "rate": rate,
        "use_radar": False if no_radar else None,
    }
    settings = load_settings(config, assignments or (), **options)
    _map(open_recording(recording, settings), output, settings, labels)


@app.command()
def demo(output: Output, labels: Labels = False, seed: Seed = 0) -> None:
    """Simulate a short drive through a crowd, and map it."""
    from aquila_slam.core.settings import Settings
    from aquila_slam.simulation.simulator import Simulator

    _map(Simulator("crowd", seed, duration=DEMO_SECONDS), output, Settings(), labels)


@app.command()
def simulate(
    scene: Annotated[str, typer.Argument(help="crowd, still, convoy, corridor, warehouse or ramps.")],
    output: Output,
    seed: Seed = 0,
    radar: Annotated[str, typer.Option(help="dense, sparse (like a real ESR) or none.")] = "dense",
    start: Annotated[float, typer.Option(min=0, help="Seconds into the drive at which to begin.")] = 0.0,
    duration: Annotated[
        float | None, typer.Option(min=0.2, help="Seconds to record. All unless given.")
    ] = None,
) -> None:
    """Write a simulated drive as a ROS 2 bag, with its truth beside it."""
    from aquila_slam.simulation.bag_writer import write_simulation
    from aquila_slam.simulation.simulator import Simulator

    simulator = Simulator(scene, seed, radar, start, duration)
    with _progress("Simulating", simulator.scan_count) as advance:
        write_simulation(simulator, output, advance)
    console.print(
        f"Wrote {simulator.scan_count} scans to {output / 'bag'}, and the truth to {output / 'truth'}"
    )


@app.command()
def evaluate(
    result: Annotated[Path, typer.Argument(help="A folder that run wrote, or a TUM file.")],
    truth: Annotated[Path, typer.Argument(help="A folder that simulate wrote, or a TUM file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a trajectory and, where the truth allows, the labels and the map."""
    from aquila_slam.evaluation.evaluate import evaluate

    scores = {name: score for name, score in evaluate(result, truth).items() if score is not None}
    lines = (f"{SCORE_NAMES[name]:<34}{score:>10.4f}" for name, score in scores.items())
    console.print(json.dumps(scores, indent=2) if as_json else "\n".join(lines))


@app.command(name="compile")
def compile_kernels() -> None:
    """Compile the kernels now, so that the first run or launch need not."""
    from aquila_slam.warm_up import warm_up

    warm_up()
    console.print("The kernels are compiled.")


def _map(recording: "Recording", output: Path, settings: "Settings", labels: bool) -> None:
    from aquila_slam.run import map_recording
    from aquila_slam.warm_up import is_ready, warm_up

    for what, choice in recording.choices.items():
        console.print(f"{what + ':':<7}{choice}")
    if not is_ready():
        console.print("Compiling the kernels, once for this machine. That takes under a minute.")
        warm_up()
    start = time.perf_counter()
    with _progress("Mapping", recording.scan_count) as advance:
        summary = map_recording(recording, output, settings, labels, advance)
    scans = summary["scans"]
    console.print(
        f"Mapped {scans['used']} of {scans['read']} scans "
        f"({summary['duration']:.1f} s, {summary['distance']:.1f} m) in {time.perf_counter() - start:.1f} s."
    )
    for reason, count in scans["skipped"].items():
        console.print(f"Skipped {count} with {reason}.")
    if scans["unconstrained"]:
        console.print(f"In {scans['unconstrained']} scans, the geometry left a direction unconstrained.")
    console.print(f"Wrote the trajectory, a map of {summary['map_points']:,} points and the grid to {output}")


@contextmanager
def _progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.progress import MofNCompleteColumn, Progress

    with Progress(
        *Progress.get_default_columns(), MofNCompleteColumn(), console=console, refresh_per_second=4
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are tiny, and idle BLAS threads spin
    try:
        app()
    except UserError as error:
        sys.exit("Error: " + " ".join(str(error).splitlines()))
