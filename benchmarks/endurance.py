"""Memory and time for each scan, as one recording is repeated. See docs/benchmarks.md."""

import argparse
import itertools
import resource
import time
from dataclasses import replace

from measure import print_row

from aquila_slam import Pipeline, Scan, open_recording


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bag", help="that ends where it began")
    parser.add_argument("laps", type=int, nargs="+", help="after which to report")
    arguments = parser.parse_args()
    recording = open_recording(arguments.bag)
    stamps = [message.stamp for message in recording if isinstance(message, Scan)]
    pipeline, length = Pipeline(recording.rig), stamps[-1] - stamps[0] + 0.1
    print_row("Laps", "Minutes", "Peak MB", "ms a scan", "Scans skipped", heading=True)
    for first, last in itertools.pairwise([0, *arguments.laps]):
        start = time.perf_counter()
        messages = (
            replace(each, stamp=each.stamp + lap * length) for lap in range(first, last) for each in recording
        )
        scans = sum(1 for _ in pipeline.stream(messages))
        each = 1e3 * (time.perf_counter() - start) / scans
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        cells = (
            last,
            f"{last * length / 60:.1f}",
            peak // 1024,
            f"{each:.1f}",
            pipeline.logbook.skipped.total(),
        )
        print_row(*map(str, cells))


if __name__ == "__main__":
    main()
