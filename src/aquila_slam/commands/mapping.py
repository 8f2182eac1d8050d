"""`run`, `demo`, `calibrate`, `export` and `compile`."""

import math
import signal
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aquila_slam.commands.shared import Assignments, Config, Input, Output, Seed, Topic, console, progress

if TYPE_CHECKING:
    from aquila_slam.core.settings import Settings
    from aquila_slam.inputs.recording import Recording

Labels = Annotated[bool, typer.Option("--labels", help="Also write labels/ and radar.csv.")]
INTERRUPTED = 130  # the exit status that shells give it
DEMO_SECONDS = 30.0
UNITS = {"x": ("m", 1.0), "y": ("m", 1.0), "yaw": ("degrees", math.degrees(1.0)), "delay": ("ms", 1e3)}


def run(
    recording: Input,
    output: Output,
    labels: Labels = False,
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
) -> None:
    """Map a recording: write its trajectory, a 3-D map and a Nav2 grid, without what moves."""
    from aquila_slam.core.settings import load_settings
    from aquila_slam.inputs.recording import open_recording

    options = {
        "lidar_topic": lidar_topic,
        "radar_topic": radar_topic,
        "calibration": calibration,
        "rate": rate,
    }
    options |= {"map": saved_map, "extend": extend or None}
    settings = load_settings(config, assignments or (), use_radar=False if no_radar else None, **options)
    _map(open_recording(recording, settings), output, settings, labels)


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
    from aquila_slam.calibrate import calibrate_recording
    from aquila_slam.core.settings import load_settings
    from aquila_slam.inputs.recording import open_recording

    settings = load_settings(config, assignments or (), lidar_topic=lidar_topic, radar_topic=radar_topic)
    file = output if output.suffix in (".yaml", ".yml") else output / "calibration.yaml"
    _prepare(bag := open_recording(recording, settings))
    with progress("Calibrating", bag.scan_count) as advance:
        found = calibrate_recording(bag, file, settings, advance)
    _print_calibration(found.model_dump())
    console.print(f"Wrote {file}")


def export(
    folder: Annotated[Path, typer.Argument(metavar="OUT", help="A folder that run wrote.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new .ply file. In OUT unless given.")
    ] = None,
    mesh: Annotated[
        bool, typer.Option("--mesh", help="A surface, through Open3D, in place of points.")
    ] = False,
) -> None:
    """Write the 3-D map as PLY."""
    from aquila_slam.outputs.export import export

    export(folder, file := output or folder / ("mesh.ply" if mesh else "map.ply"), mesh)
    console.print(f"Wrote {file}")


def compile_kernels() -> None:
    """Compile the kernels now, so that the first run or launch need not."""
    from aquila_slam.warm_up import warm_up

    warm_up()
    console.print("The kernels are compiled.")


def _prepare(recording: "Recording") -> None:
    from aquila_slam.warm_up import is_ready, warm_up

    for what, choice in recording.choices.items():
        console.print(f"{what + ':':<8}{choice}")
    if not is_ready():
        console.print("Compiling the kernels, once for this machine. That takes under a minute.")
        warm_up()


def _map(recording: "Recording", output: Path, settings: "Settings", labels: bool) -> None:
    from aquila_slam.run import map_recording

    _prepare(recording)
    start = time.perf_counter()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with progress("Mapping", recording.scan_count) as advance:
        summary = map_recording(recording, output, settings, labels, advance, stop)
    for line in (f"Clouds: {summary['inputs'].get('clouds') or 'as given'}.", *summary["problems"]):
        console.print(line)
    scans = summary["scans"]
    console.print(
        f"Mapped {scans['used']} of {scans['read']} scans "
        f"({summary['duration']:.1f} s, {summary['distance']:.1f} m) in {time.perf_counter() - start:.1f} s."
    )
    for reason, count in scans["skipped"].items():
        console.print(f"Skipped {count} with {reason}.")
    if summary["loop_closures"]:
        console.print(f"Closed {len(summary['loop_closures'])} loops.")
    if scans["unconstrained"]:
        console.print(f"In {scans['unconstrained']} scans, the geometry left a direction unconstrained.")
    if scans["radar_set_aside"]:
        console.print(
            f"In {scans['radar_set_aside']} scans, the radar disagreed with the LiDAR and was set aside."
        )
    if summary["calibration"]:
        _print_calibration(summary["calibration"])
    console.print(f"Wrote the trajectory, a map of {summary['map_points']:,} points and the grid to {output}")
    if stop.is_set():
        raise typer.Exit(INTERRUPTED)


def _print_calibration(found: dict[str, Any]) -> None:
    console.print(
        f"The radar's azimuth is {found['azimuth_sign']}, and its Doppler is {found['doppler_sign']}."
    )
    for name, (unit, factor) in UNITS.items():
        doubt = f"+/- {factor * found['uncertainty'][name]:.3f}"
        remark = doubt if name in found["estimated"] else f"as given. {found['not_revealed'][name]}"
        console.print(f"  {name + ', ' + unit:<13}{factor * found['radar'][name]:>9.3f}  {remark}")
