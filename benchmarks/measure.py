"""Time the command, and print Markdown tables."""

import subprocess
import sys
from pathlib import Path

COMMAND = Path(sys.executable).with_name("aquila-slam")
# A child's peak memory starts from its parent's, so the command is started from a small process.
MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"""


def measured(*arguments, environment=None):
    """Seconds, and peak megabytes."""
    line = [sys.executable, "-c", MEASURE, COMMAND, *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(line, env=environment).split()))


def print_row(*cells, heading=False):
    print("\n" * heading + f"| {' | '.join(cells)} |" + f"\n{'|---' * len(cells)}|" * heading, flush=True)
