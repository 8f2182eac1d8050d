"""Ground and walls, for scenes to be laid out on."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from aquila_slam.simulation import props
from aquila_slam.simulation.world import World


def flat(x: np.ndarray, _: np.ndarray) -> np.ndarray:
    return np.zeros_like(x)


def rolling(
    rng: Generator, slope: float, wavelengths: tuple[float, float] = (20.0, 70.0)
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Three crossing swells, each no steeper than `slope`."""
    waves = rng.uniform(
        (2 * np.pi / wavelengths[1], 0, 0), (2 * np.pi / wavelengths[0], np.pi, 2 * np.pi), (3, 3)
    )
    return lambda x, y: np.sum(
        [slope / k * np.sin(k * (x * np.cos(way) + y * np.sin(way)) + phase) for k, way, phase in waves],
        axis=0,
    )


def wall(world: World, start: tuple[float, float], end: tuple[float, float], height: float) -> None:
    dx, dy = np.subtract(end, start)
    world.place(props.box(np.hypot(dx, dy) + 0.2, 0.2, height), np.add(start, end) / 2, np.arctan2(dy, dx))


def room(world: World, corners: list[tuple[float, float]], height: float) -> None:
    for start, end in zip(corners, corners[1:] + corners[:1], strict=True):
        wall(world, start, end, height)
    length, width = np.ptp(corners, axis=0)
    world.place(props.box(length, width, 0.2, height), np.min(corners, axis=0) + (length / 2, width / 2))
