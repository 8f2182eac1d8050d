"""`run`, `demo`, `calibrate` and `compile`."""

import signal
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aquila_slam.commands.shared import (
    Assignments,
    Cluster,
    Config,
    Input,
    Output,
    Seed,
    Topic,
    console,
    progress,
)
from aquila_slam.core.errors import UserError
from aquila_slam.core.quality import Quality
from aquila_slam.outputs.findings import calibration_rows, radar_signs, troubles, verdict

if TYPE_CHECKING:
    from aquila_slam.core.settings import Settings
    from aquila_slam.inputs.recording import Recording

Labels = Annotated[bool, typer.Option("--labels", help="Also write labels/ and radar.csv.")]
FAILED = 3  # the exit status of a run whose map is not to be used
INTERRUPTED = 130  # the exit status that shells give it
DEMO_SECONDS = 30.0


def run(
    recordings: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help="ROS bags, pcaps or folders of scans. Several get a folder each."
        ),
    ],
    output: Output,
    labels: Labels = False,
    kitti: Annotated[bool, typer.Option("--kitti", help="Also write poses_kitti.txt.")] = False,
    config: Config = None,
    assignments: Assignments = None,
    lidar_topic: Topic = None,
    radar_topic: Topic = None,
    no_radar: Annotated[bool, typer.Option("--no-radar", help="Use the LiDAR alone.")] = False,
    calibration: Annotated[
        str | None, typer.Option(metavar="FILE", help="A calibration.yaml to start from.")
    ] = None,
    saved_map: Annotated[
        str | None, typer.Option("--map", metavar="DIR", help="Localise in an earlier run's map.")
    ] = None,
    extend: Annotated[bool, typer.Option("--extend", help="Go on mapping in that map.")] = False,
    rate: Annotated[float | None, typer.Option(help="Scans a second, for a folder. 10 unless given.")] = None,
    cluster: Cluster = None,
) -> None:
    """Map a recording: write its trajectory, a 3-D map and a Nav2 grid, without what moves."""
    from aquila_slam.core.settings import load_settings
    from aquila_slam.inputs.recording import open_recording

    options: dict[str, Any] = {
        "lidar_topic": lidar_topic,
        "radar_topic": radar_topic,
        "calibration": calibration,
    }
    options |= {"rate": rate, "map": saved_map, "extend": extend or None}
    settings = load_settings(config, assignments or (), use_radar=False if no_radar else None, **options)
    if len(recordings) > 1 or cluster:
        _map_many(recordings, output, settings, cluster, labels, kitti)
    else:
        _map(open_recording(recordings[0], settings), output, settings, labels, kitti)


def demo(output: Output, labels: Labels = False, seed: Seed = 0) -> None:
    """Simulate a short drive through a crowd, and map it."""
    from aquila_slam.core.settings import Settings
    from aquila_slam.simulation.simulator import Simulator

    _map(Simulator("crowd", seed, duration=DEMO_SECONDS), output, Settings(), labels)


def calibrate(
    recording: Input,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .yaml file, or a folder for one.")
    ] = Path(),
    config: Config = None,
    assignments: Assignments = None,
    lidar_topic: Topic = None,
    radar_topic: Topic = None,
) -> None:
    """Find the radar's mount, delay and signs from an ordinary drive. Load them with --calibration."""
    from aquila_slam.core.settings import load_settings
    from aquila_slam.inputs.recording import open_recording
    from aquila_slam.jobs.calibrate import calibrate_recording

    settings = load_settings(config, assignments or (), lidar_topic=lidar_topic, radar_topic=radar_topic)
    file = output if output.suffix in (".yaml", ".yml") else output / "calibration.yaml"
    _prepare(bag := open_recording(recording, settings))
    with progress("Calibrating", bag.scan_count) as advance:
        found, earlier = calibrate_recording(bag, file, settings, advance)
    _print_calibration(found.model_dump())
    if earlier:
        console.print(f"The calibration that was there is kept in {earlier}")
    console.print(f"Wrote {file}")


def compile_kernels() -> None:
    """Compile the kernels now, so that the first run or launch need not."""
    from aquila_slam.jobs.warm_up import warm_up

    warm_up()
    console.print("The kernels are compiled.")


def _prepare(recording: "Recording") -> None:
    from aquila_slam.jobs.warm_up import is_ready, warm_up

    for what, choice in recording.choices.items():
        console.print(f"{what + ':':<8}{choice}")
    if not is_ready():
        console.print("Compiling the kernels, once for this machine. That takes under a minute.")
        warm_up()


def _map(
    recording: "Recording", output: Path, settings: "Settings", labels: bool, kitti: bool = False
) -> None:
    from aquila_slam.jobs.run import map_recording

    _prepare(recording)
    start = time.perf_counter()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with progress("Mapping", recording.scan_count) as advance:
        summary, written, _, notes = map_recording(recording, output, settings, labels, kitti, advance, stop)
    console.print(f"Clouds: {summary['inputs'].get('clouds') or 'as given'}.")
    console.print(f"{_outcome(summary)} in {time.perf_counter() - start:.1f} s.")
    for line in (verdict(summary), *troubles(summary)):
        console.print(line)
    if summary["loop_closures"]:
        console.print(f"Closed {len(summary['loop_closures'])} loops.")
    if summary["calibration"]:
        _print_calibration(summary["calibration"])
    if summary["levels"]:
        console.print(f"There are {len(summary['levels'])} storeys, each with a grid in {written / 'levels'}")
    for note in notes:
        console.print(note)
    console.print(
        f"Wrote the trajectory, a map of {summary['map_points']:,} points and the grid to {written}"
    )
    console.print(f"Open {written / 'report.html'} to see them.")
    if stop.is_set():
        raise typer.Exit(INTERRUPTED)
    if summary["quality"] == Quality.FAILED:
        raise typer.Exit(FAILED)


def _map_many(
    recordings: list[Path], output: Path, settings: "Settings", cluster: str | None, labels: bool, kitti: bool
) -> None:
    from aquila_slam.jobs.batch import map_many

    failures, qualities = 0, []
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with progress("Mapping", len(recordings)) as advance:
        for recording, outcome in map_many(recordings, output, settings, cluster, labels, kitti):
            advance()
            if isinstance(outcome, Exception):
                console.print(f"{recording}: Failed. {outcome}")
                failures += 1
            else:
                qualities.append((summary := outcome.summary)["quality"])
                done = f"{recording}: {_outcome(summary)} into {outcome.folder}."
                console.print(" ".join([done, verdict(summary), *troubles(summary), *outcome.notes]))
    if failures:
        raise UserError(f"{failures} of {len(recordings)} recordings failed, for the reasons above.")
    if Quality.FAILED in qualities:
        raise typer.Exit(FAILED)


def _outcome(summary: dict[str, Any]) -> str:
    scans = f"{summary['scans']['used']} of {summary['scans']['read']} scans"
    return f"Mapped {scans} ({summary['duration']:.1f} s, {summary['distance']:.1f} m)"


def _print_calibration(found: dict[str, Any]) -> None:
    console.print(radar_signs(found))
    for name, value, remark in calibration_rows(found):
        console.print(f"  {name:<13}{value:>9}  {remark}")
