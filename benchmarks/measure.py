"""Time the command, lengthen a bag, and print Markdown tables."""

import itertools
import struct
import subprocess
import sys
from pathlib import Path

COMMAND = Path(sys.executable).with_name("aquila-slam")
STAMP = slice(4, 12)  # of a serialized message that begins with a header
# A child's peak memory starts from its parent's, so the command is started from a small process.
MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def measured(*arguments, environment=None):
    """Seconds, and peak megabytes."""
    line = [sys.executable, "-c", MEASURE, COMMAND, *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(line, env=environment).split()))


def laps(bag, seconds):
    """A ROS 2 bag over and over, stamped on: seconds from the start, time of recording, topic and data."""
    times = [each.time for each in bag.storage.read(bag.lidar_topic)]
    length = times[-1] - times[0] + 0.1
    for lap in itertools.count():
        for stored in bag.storage.read(*bag.sensor_types):
            if (due := stored.time - times[0] + lap * length) > seconds:
                return
            data, (whole, nanoseconds) = bytearray(stored.data), struct.unpack("<iI", stored.data[STAMP])
            data[STAMP] = struct.pack(
                "<iI", *divmod(whole * 10**9 + nanoseconds + round(lap * length * 1e9), 10**9)
            )
            yield due, stored.time + lap * length, stored.topic, bytes(data)


def print_row(*cells, heading=False):
    print("\n" * heading + f"| {' | '.join(cells)} |" + f"\n{'|---' * len(cells)}|" * heading, flush=True)
