"""`simulate` and `evaluate`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from aquila_slam.commands.shared import Output, Seed, console, print_scores, progress


def simulate(
    scene: Annotated[
        str,
        typer.Argument(
            help="crowd, still, convoy, escort, corridor, group, tunnel, warehouse, ramps, meadow, office, "
            "street, avenue, grove, quay, town, highway, stairwell, ring, deck or lift."
        ),
    ],
    output: Output,
    seed: Seed = 0,
    radar: Annotated[str, typer.Option(help="dense, sparse (like a real ESR) or none.")] = "dense",
    start: Annotated[float, typer.Option(min=0, help="Seconds into the drive at which to begin.")] = 0.0,
    duration: Annotated[
        float | None, typer.Option(min=0.2, help="Seconds to record. All unless given.")
    ] = None,
    beams: Annotated[int, typer.Option(min=8, max=128, help="Over the VLP-16's 30 degrees.")] = 16,
    worn: Annotated[bool, typer.Option("--worn", help="Give the LiDAR a real unit's errors.")] = False,
    rain: Annotated[float, typer.Option(min=0, max=0.2, help="The share of beams that meet a drop.")] = 0.0,
    imu: Annotated[bool, typer.Option("--imu", help="Also record an IMU.")] = False,
    gnss: Annotated[bool, typer.Option("--gnss", help="Also record GNSS fixes, with 2 m of noise.")] = False,
    puddles: Annotated[
        float, typer.Option(min=0, max=0.3, help="The share of the ground that mirrors.")
    ] = 0.0,
) -> None:
    """Write a simulated drive as a ROS 2 bag, with its truth beside it."""
    from aquila_slam.simulation.bag_writer import write_simulation
    from aquila_slam.simulation.lidar import WORN, Lidar, even_beams
    from aquila_slam.simulation.simulator import Simulator

    simulator = Simulator(
        scene,
        seed,
        radar,
        start,
        duration,
        replace(WORN if worn else Lidar(), elevations=even_beams(beams), rain=rain),
        imu,
        gnss,
    )
    simulator.world.puddles = puddles
    with progress("Simulating", simulator.scan_count) as advance:
        write_simulation(simulator, output, advance)
    console.print(
        f"Wrote {simulator.scan_count} scans to {output / 'bag'}, and the truth to {output / 'truth'}"
    )


def evaluate(
    result: Annotated[Path, typer.Argument(help="A folder that run wrote, a TUM or KITTI file, or labels.")],
    truth: Annotated[
        Path, typer.Argument(help="A folder that simulate wrote, a TUM or KITTI file, or SemanticKITTI's.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also draw the results.")] = None,
) -> None:
    """Score a trajectory and, where the truth allows, the labels and the map."""
    from aquila_slam.evaluation.drawing import draw
    from aquila_slam.evaluation.evaluate import evaluate

    evaluation = evaluate(result, truth)
    if as_json:
        console.print(json.dumps(evaluation.scores(), indent=2))
    else:
        print_scores(evaluation.scores())
    if plot:
        draw(evaluation, plot, result, truth)
