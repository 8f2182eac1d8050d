"""What a recording holds, and what a run would make of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from aquila_slam.core.errors import UserError
from aquila_slam.core.logbook import Logbook
from aquila_slam.core.records import Message, RadarScan
from aquila_slam.core.settings import Settings
from aquila_slam.inputs.bag import static_frames
from aquila_slam.inputs.recording import Recording, is_bag, open_recording
from aquila_slam.inputs.storage import Storage
from aquila_slam.sync.frames import frames
from aquila_slam.sync.stage import Synchronizer

GAP = 2.5  # usual intervals


def inspect(path: Path, settings: Settings) -> Iterator[str]:
    """Lines of text."""
    if path.exists() and is_bag(path):
        yield from _contents(Storage(path))
        try:
            recording = open_recording(path, settings)
        except UserError as error:  # as with two LiDARs: that is a finding, and no failure
            yield f"run would stop: {error}"
            return
    else:
        recording = open_recording(path, settings)
    yield "run will use"
    yield from (f"  {what + ':':<8}{choice}" for what, choice in recording.choices.items())
    yield from (f"  {line}" for line in _findings(recording, settings))


def _contents(storage: Storage) -> Iterator[str]:
    spans: dict[str, list[float]] = defaultdict(lambda: [np.inf, -np.inf])
    for stored in storage.read(*storage.types):
        span = spans[stored.topic]
        span[:] = min(span[0], stored.time), max(span[1], stored.time)
    yield "Topics"
    width = max(map(len, storage.types), default=0)
    for topic, kind in sorted(storage.types.items()):
        count, seconds = storage.counts[topic], spans[topic][1] - spans[topic][0]
        rate = f"{(count - 1) / seconds:.1f} Hz" if seconds > 0 else ""
        yield f"  {topic:<{width}}  {count:>8}  {rate:>10}  {kind}"
    yield "Fixed transforms"
    yield from (f"  {line}" for line in static_frames(storage).tree() or ["none"])


def _findings(recording: Recording, settings: Settings) -> Iterator[str]:
    synchronizer, logbook, layouts = Synchronizer(settings, recording.rig), Logbook(), Counter[str]()
    stamps, sizes, beams, returns = [], [], [], []

    def noting_radar(message: Message) -> Message:
        returns.extend([len(message.range)] if isinstance(message, RadarScan) else [])
        return message

    for scan, frame in frames(map(noting_radar, recording), synchronizer, logbook):
        if frame:
            layouts[scan.layout] += 1
            stamps.append(frame.stamp)
            sizes.append(len(frame["xyz"]))
            beams.append(frame["beam"].max() + 1)
    yield from recording.damage
    yield from (f"{count} scans with the fields {layout}." for layout, count in layouts.items())
    yield from (f"It will skip {count} scans with {reason}." for reason, count in logbook.skipped.items())
    if len(stamps) > 1:
        intervals = np.diff(stamps)
        usual, gaps = np.median(intervals), intervals[intervals > GAP * np.median(intervals)]
        yield f"About {np.median(sizes):,.0f} points on {np.median(beams):.0f} beams, at {1 / usual:.1f} Hz."
        if len(gaps):
            yield f"Gaps: {len(gaps)}, of up to {gaps.max():.2f} s. After each it searches for its place."
        if jumps := (intervals < 0).sum():
            yield f"Jumps back in time: {jumps}. After each it finds its place in the map again."
    origin = f"the first pose of {settings.base_frame}"
    yield f"The map frame is {'on the first ground plane' if synchronizer.T_base_lidar is None else origin}."
    if returns:
        yield f"The radar has {len(returns)} scans, of about {np.median(returns):.0f} returns."
    if (calibration := synchronizer.calibration) and calibration.delay:
        yield f"The radar's clock is {calibration.delay:+.2f} s from the LiDAR's. That is made up for."
