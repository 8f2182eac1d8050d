"""Latency, load and memory of the four nodes at 10 Hz. See docs/benchmarks.md."""

import argparse
import os
import runpy
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import laps

TESTS = Path(__file__).parents[1] / "test" / "ros"
runpy.run_path(str(TESTS / "conftest.py"))  # loopback, a domain of our own, and stand-ins where needed
sys.path.append(str(TESTS))

from nav_msgs.msg import OccupancyGrid, Odometry  # noqa: E402
from rig import LATCHED, LIDAR, Robot, Stack  # noqa: E402
from sensor_msgs.msg import LaserScan  # noqa: E402

from aquila_slam import open_recording  # noqa: E402
from aquila_slam.inputs.messages import stamp_of  # noqa: E402


def usage(processes):
    """Seconds of processor time, and megabytes of proportional set size."""
    ticks = sum(
        sum(map(int, Path(f"/proc/{each.pid}/stat").read_text().split()[13:15])) for each in processes
    )
    kilobytes = sum(
        int(Path(f"/proc/{each.pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        for each in processes
    )
    return ticks / os.sysconf("SC_CLK_TCK"), kilobytes / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bag", help="from `aquila-slam simulate crowd`, whose drive ends where it began")
    parser.add_argument("--seconds", type=float, default=600.0)
    arguments = parser.parse_args()
    drive = argparse.Namespace(recording=open_recording(arguments.bag))
    sent, latencies = {}, []
    with (
        tempfile.TemporaryDirectory() as folder,
        Robot() as robot,
        Stack(TESTS.parents[1] / "scripts" / "nodes", Path(folder)) as stack,
    ):

        def hear(odometry):
            latencies.append(
                time.monotonic() - sent[min(key for key in list(sent)[-50:] if key > stamp_of(odometry))]
            )

        robot.node.create_subscription(Odometry, "/aquila_slam/odometry", hear, 50)
        for kind, topic, qos in (
            (OccupancyGrid, "/map", LATCHED),
            (LaserScan, "/aquila_slam/scan", 5),
        ):  # as Nav2 does
            robot.node.create_subscription(kind, topic, lambda _: None, qos, raw=True)
        stack.start(queue_size=5)
        robot.mount(drive)
        robot.connect(drive)
        start, (before, _) = time.monotonic(), usage(stack.processes.values())
        for due, recorded_at, topic, data in laps(drive.recording, arguments.seconds):
            time.sleep(max(start + due - time.monotonic(), 0))
            if topic == LIDAR:
                sent[recorded_at] = time.monotonic()
            robot.drivers[topic].publish(data)
        time.sleep(1.0)
        after, memory = usage(stack.processes.values())
        median, p95, p99 = 1e3 * np.percentile(latencies, [50, 95, 99])
    print(f"{len(latencies)} poses for {len(sent)} scans.")
    print(f"Latency: median {median:.1f}, 95% {p95:.1f}, 99% {p99:.1f} ms.")
    print(
        f"The nodes used {100 * (after - before) / arguments.seconds:.0f}% of one core, and {memory:.0f} MB."
    )


if __name__ == "__main__":
    main()
