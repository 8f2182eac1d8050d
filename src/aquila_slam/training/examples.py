"""Images to learn from: random worlds, seen by flawed LiDARs, and placed by our own estimated poses."""

import itertools
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aquila_slam.core.frame import Frame
from aquila_slam.core.range_image import RangeImage
from aquila_slam.core.records import Message, Rig
from aquila_slam.core.settings import Settings
from aquila_slam.evaluation.points import SCORED_RANGE
from aquila_slam.evaluation.truth import PointClass
from aquila_slam.pipeline import Pipeline
from aquila_slam.segmentation.channels import channels
from aquila_slam.segmentation.evidence import Evidence
from aquila_slam.segmentation.network import interleaved
from aquila_slam.segmentation.rule import plain_rule
from aquila_slam.segmentation.stage import Judge
from aquila_slam.simulation.lidar import FIRING_PERIOD, Lidar
from aquila_slam.simulation.props import pick
from aquila_slam.simulation.simulator import LidarMessage, Simulator

STATIC, MOVING, UNSURE = 0, 1, -1
FIRST_SEED = 100_000  # of the worlds, far from those that tests and benchmarks use
SECONDS = 8.0  # of each drive: more than the longest history
EVERY = 4  # scans
# Each kind of scene, and the latest second at which a drive through it starts.
MIX = [
    ("crowd", 95),
    ("office", 8),
    ("avenue", 12),
    ("street", 10),
    ("convoy", 22),
    ("grove", 20),
    ("corridor", 50),
    ("avenue", 12),
    ("escort", 6),
    ("street", 10),
    ("still", 95),
    ("grove", 20),
    ("office", 8),
    ("avenue", 12),
    ("warehouse", 30),
    ("escort", 6),
    ("corridor", 50),
    ("grove", 20),
    ("ramps", 15),
    ("avenue", 12),
    ("group", 6),
    ("quay", 25),
    ("escort", 3),
]


class Examples(NamedTuple):
    channels: np.ndarray  # images, by channels, beams and columns
    truth: np.ndarray  # images, by beams and columns
    scored: np.ndarray  # the pixels that count in a score
    rule: np.ndarray  # what the plain rule made of them or, in a recording, the model that is being adapted

    @staticmethod
    def joined(parts: Iterable["Examples"]) -> "Examples":
        return Examples(*map(np.concatenate, zip(*parts, strict=True)))

    def select(self, chosen: np.ndarray | slice) -> "Examples":
        return Examples(*(field[chosen] for field in self))


class Glimpse(NamedTuple):
    """What the segmenter saw in one scan, and what it decided."""

    frame: Frame
    evidence: Evidence
    image: RangeImage
    called: np.ndarray  # the pixels that the judge found moving

    def labelled(self, truth: np.ndarray) -> Examples:
        """Given the truth for each pixel, flat."""
        near = self.image.range < SCORED_RANGE
        planes = np.stack([truth + 1, near.ravel() & (truth != UNSURE), self.called])
        truth, scored, rule = interleaved(planes.astype(np.int8).reshape(3, *near.shape)).transpose(
            1, 0, 2, 3
        )
        return Examples(interleaved(channels(self.evidence, self.image)), truth - 1, scored > 0, rule > 0)


def glimpses(messages: Iterable[Message], rig: Rig, settings: Settings, judge: Judge) -> Iterator[Glimpse]:
    """One for each usable scan, as soon as that scan has been read."""
    seen: list[tuple[Evidence, RangeImage, np.ndarray]] = []

    def watched(evidence: Evidence, image: RangeImage) -> np.ndarray:
        odds = judge(evidence, image)
        seen.append((evidence, image, odds > 0))
        return odds

    pipeline = Pipeline(rig, settings, watched)
    for frame in filter(None, map(pipeline.segment, messages)):
        yield Glimpse(frame, *seen.pop())


def random_lidar(rng: np.random.Generator, on_car: bool) -> Lidar:
    beams = pick(rng, 16, 16, 32, 64, 64) if on_car else pick(rng, *30 * [16], 32, 32, 64, 128)
    elevations, offset = np.linspace(-15.0, 15.0, beams), 0.0
    if rng.random() < (0.4 if beams == 16 else 0.9):  # unevenly spaced
        marks = np.cumsum(rng.uniform(0.4, 1.6, beams) * np.linspace(rng.uniform(1, 3), 1, beams))
        top = pick(rng, rng.uniform(2, 4), rng.uniform(2, 22))
        elevations = np.interp(marks, marks[[0, -1]], (rng.uniform(-30, -11), top))
        offset = pick(rng, 0.0, 0.04, 0.2 * on_car)
    return Lidar(
        elevations=np.radians(elevations[rng.random(beams) > pick(rng, 0, 0, 0, 0.1)]),
        heights=pick(rng, (0.4, 2.1), (1.5, 2.1)) if on_car else (0.4, 1.5),
        tilt=pick(rng, 0.02, 0.02, 0.1),
        view=float(rng.choice([2 * np.pi, rng.uniform(np.pi, 2 * np.pi)], p=[0.85, 0.15])),
        range_noise=rng.uniform(0.005, 0.025),
        dropouts=pick(rng, 0.0, 0.01, 0.01, 0.03, 0.08, 0.15),
        dark_dropouts=pick(rng, 0.0, 0.3, 0.8),
        mixed_edges=pick(rng, 0.0, 0.3, 0.9),
        miscalibration=pick(rng, 0.0, 0.01, 0.025),
        elevation_error=np.radians(pick(rng, 0.0, 0.05, 0.12)),
        grazing_error=pick(rng, 0.0, 0.01, 0.03),
        offset=offset,
        rain=pick(rng, *12 * [0.0], 0.003, 0.03),
    )


def simulated(world: int) -> Examples:
    """The same world always gives the same images."""
    rng, (scene, latest) = np.random.default_rng(world), MIX[world % len(MIX)]
    lidar, radar = random_lidar(rng, scene in ("street", "avenue")), pick(rng, "dense", "sparse", "none")
    start, timeless = max(rng.uniform(-0.2, 1) * latest, 0), rng.random() < 0.15
    simulator = Simulator(scene, FIRST_SEED + world, radar, start, SECONDS, lidar)
    every = pick(rng, 1, 1, 2) if scene == "avenue" else pick(rng, *9 * [1], 2)  # scans, of which one is kept
    thinning = pick(rng, 1, 1, 3) if len(lidar.elevations) > 32 else 1  # firings, likewise
    truths, scans = [], itertools.count()

    def records() -> Iterator[Message]:
        for message in simulator.messages():
            if not isinstance(message, LidarMessage):
                yield message.record()
            elif next(scans) % every == 0:
                firing = np.floor(message.points["time"] / FIRING_PERIOD + 0.1)
                kept = (firing + message.points["ring"]) % thinning == 0
                truths.append(message.truth["class"][kept])
                scan = message._replace(points=message.points[kept]).record()
                yield replace(scan, time=None) if timeless else scan

    def examples() -> Iterator[Examples]:
        for number, glimpse in enumerate(glimpses(records(), simulator.rig, Settings(), plain_rule)):
            if (number + world) % (EVERY // every) == 0:
                images = glimpse.labelled(by_pixel(truths[-1][glimpse.frame.usable], glimpse.image))
                yield images.select(rng.choice(len(images.truth), 1))

    return Examples.joined(examples())


def by_pixel(classes: np.ndarray, image: RangeImage) -> np.ndarray:
    """A paused mover counts neither way."""

    def count(kind: PointClass) -> np.ndarray:
        return np.bincount(image.pixel + 1, classes == kind, image.range.size + 1)[1:]

    moving, static = count(PointClass.MOVING), count(PointClass.STATIC)
    return np.select([moving > static, static > moving + count(PointClass.PAUSED)], [MOVING, STATIC], UNSURE)


def simulate_into(folder: Path, world: int) -> Path:
    """Its file, which is simulated only if it is not there."""
    file = folder / f"world-{world}.npz"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(draft := file.with_suffix(f".{uuid.uuid4().hex}.npz"), **simulated(world)._asdict())
        draft.replace(file)
    return file


def kept_in(folder: Path, world: int) -> Examples:
    with np.load(simulate_into(folder, world)) as stored:
        return Examples(**stored)
