"""Things to fill a world with, each built about its own origin on the ground and facing along x."""

import numpy as np
from numpy.random import Generator

from aquila_slam.simulation.shapes import Kind, shape

type Parts = list[np.ndarray]


def pick[Option](rng: Generator, *options: Option) -> Option:
    """One of the options, each as likely as the next."""
    return options[rng.choice(len(options))]


def box(length: float, width: float, height: float, lift: float = 0.0) -> Parts:
    return [shape(Kind.BOX, (0, 0, lift), (length, width, height))]


def building(rng: Generator, sides: tuple[float, float]) -> Parts:
    length, width, height = rng.uniform(*sides, 3)
    return box(length, width, height + 2.0, lift=-2.0)


def shed(rng: Generator) -> Parts:
    length, width, height = rng.uniform(3, 9, 3)
    return box(length, width, height, lift=-0.5)


def pole(rng: Generator) -> Parts:
    width = rng.uniform(0.08, 0.3)
    return [shape(Kind.CYLINDER, (0, 0, -0.3), (width, width, rng.uniform(2.5, 8.0)))]


def tree(rng: Generator) -> Parts:
    trunk, height, crown = rng.uniform(0.2, 0.6), rng.uniform(2.2, 3.5), rng.uniform(2.5, 5.5)
    return [
        shape(Kind.CYLINDER, (0, 0, -0.3), (trunk, trunk, height + 1.0)),
        shape(Kind.ELLIPSOID, (0, 0, height), (crown, crown, crown), depth=rng.uniform(0.2, 1.0)),
    ]


def sapling(rng: Generator) -> Parts:
    trunk, height, crown = rng.uniform(0.08, 0.2), rng.uniform(0.8, 1.4), rng.uniform(1.2, 2.2)
    return [
        shape(Kind.CYLINDER, (0, 0, -0.3), (trunk, trunk, height + 0.6)),
        shape(Kind.ELLIPSOID, (0, 0, height), (crown, crown, crown), depth=rng.uniform(0.2, 0.6)),
    ]


def bush(rng: Generator) -> Parts:
    return [
        shape(Kind.ELLIPSOID, (0, 0, -0.3), tuple(rng.uniform(1.0, 2.2, 3)), depth=rng.uniform(0.05, 0.3))
    ]


def _vehicle(length: float, width: float, height: float, clearance: float) -> Parts:
    wheels = [
        shape(Kind.ELLIPSOID, (x * 0.32 * length, y * (width / 2 - 0.15), 0), (0.7, 0.3, 0.7))
        for x in (-1, 1)
        for y in (-1, 1)
    ]
    return box(length, width, height - clearance, clearance) + wheels


def car(rng: Generator) -> Parts:
    length, width, waist = rng.uniform(3.8, 4.9), rng.uniform(1.7, 1.95), rng.uniform(0.8, 1.05)
    cabin = shape(Kind.BOX, (-0.08 * length, 0, waist), (0.55 * length, width - 0.2, rng.uniform(0.45, 0.8)))
    return [*_vehicle(length, width, waist, 0.2), cabin]


def glazed_car(rng: Generator) -> Parts:
    """As a LiDAR finds a real one: it sees through the windows to the seats, and loses most dark paint."""
    length, width, waist = rng.uniform((3.6, 1.65, 0.75), (5.6, 2.0, 1.15))
    cabin, height = length * rng.uniform(0.45, 0.75), rng.uniform(0.45, 0.85)
    paint, middle = pick(rng, 0.05, 0.2, 0.4, 0.7) * rng.uniform(0.7, 1.3), 0.1 * length - cabin / 3
    parts = _vehicle(length - 0.6, width, waist - 0.1, 0.22)
    parts[0]["gloss"] = paint
    parts.append(shape(Kind.ELLIPSOID, (0, 0, 0.2), (length * 1.05, width, waist - 0.1), gloss=paint))
    parts.append(
        shape(Kind.BOX, (middle, 0, waist + height), (cabin * 0.8, width - 0.3, 0.06), gloss=max(paint, 0.2))
    )
    glass = (cabin * 1.25, width - 0.1, 2 * height + 0.2)
    parts.append(
        shape(Kind.ELLIPSOID, (middle, 0, waist - height - 0.15), glass, depth=rng.uniform(0.3, 4), gloss=0.7)
    )
    for side in (-1, 1):
        for place in (-0.4, 0.0, 0.4):
            post = (middle + place * cabin, side * (width / 2 - 0.17), waist - 0.1)
            parts.append(shape(Kind.BOX, post, (0.12, 0.08, height + 0.1), gloss=paint))
        parts.append(shape(Kind.BOX, (middle, side * 0.38, waist - 0.1), (0.15, 0.35, 0.8 * height)))
    return parts


def hedge(rng: Generator) -> Parts:
    size = rng.uniform((2.0, 0.5, 0.8), (10.0, 1.4, 2.6))
    return [shape(Kind.BOX, (0, 0, -0.2), tuple(size), depth=rng.uniform(0.05, 0.5))]


def tuft(rng: Generator) -> Parts:
    width, height = rng.uniform((0.2, 0.4), (1.3, 1.5))
    return [shape(Kind.ELLIPSOID, (0, 0, -height / 3), (width, width, height), depth=rng.uniform(0.1, 0.8))]


def leafy_tree(rng: Generator) -> Parts:
    """With boughs down to head height or lower, and gaps between them."""
    trunk, height, spread = rng.uniform((0.06, 0.4, 0.3), (0.3, 2.0, 1.0))
    parts = [shape(Kind.CYLINDER, (0, 0, -0.3), (trunk, trunk, height + 1.0))]
    for x, y, z in rng.uniform((-spread, -spread, 0), (spread, spread, spread), (rng.integers(1, 5), 3)):
        size = tuple(rng.uniform(0.6, 2.6) * rng.uniform(0.8, 1.2, 3))
        parts.append(shape(Kind.ELLIPSOID, (x, y, height + z), size, depth=rng.uniform(0.1, 1.2)))
    return parts


def bus(rng: Generator) -> Parts:
    return _vehicle(rng.uniform(10.0, 13.0), 2.5, rng.uniform(2.9, 3.4), 0.3)


def cart(rng: Generator) -> Parts:
    return box(rng.uniform(0.8, 1.2), rng.uniform(0.5, 0.65), rng.uniform(0.8, 1.3), 0.1)


def person(rng: Generator) -> Parts:
    """The first two parts are the legs."""
    height, girth = rng.uniform(1.5, 1.95), rng.uniform(0.85, 1.25)
    return [
        *(shape(Kind.CYLINDER, (0, side, 0), (0.16, 0.16, 0.5 * height)) for side in (-0.1, 0.1)),
        shape(Kind.CYLINDER, (0, 0, 0.48 * height), (0.27 * girth, 0.46 * girth, 0.37 * height)),
        shape(Kind.ELLIPSOID, (0, 0, 0.84 * height), (0.2, 0.17, 0.16 * height)),
    ]


def cyclist(rng: Generator) -> Parts:
    wheels = [shape(Kind.ELLIPSOID, (x, 0, 0), (0.7, 0.08, 0.7), depth=0.05) for x in (-0.55, 0.55)]
    return person(rng) + wheels + box(1.0, 0.06, 0.3, 0.5)


def rack(rng: Generator, length: float) -> Parts:
    """A bay of warehouse shelving, partly filled."""
    parts = [shape(Kind.BOX, (x * length / 2, y, 0), (0.1, 0.1, 5.0)) for x in (-1, 1) for y in (-0.5, 0.5)]
    for level in (0.1, 1.7, 3.3):
        parts += box(length, 1.1, 0.1, level)
        for x in (-length / 4, length / 4):
            if rng.random() < 0.7:
                parts.append(shape(Kind.BOX, (x, 0, level + 0.1), tuple(rng.uniform(0.7, 1.15, 3))))
    return parts


def pane(rng: Generator) -> Parts:
    """Glass or wire mesh: some beams return, and the rest pass."""
    size = (rng.uniform(1.5, 12.0), 0.04, rng.uniform(1.0, 2.5))
    return [shape(Kind.BOX, (0, 0, pick(rng, 0.0, 0.0, 0.8)), size, depth=rng.uniform(0.02, 0.3))]


def railing(rng: Generator) -> Parts:
    length, height, pitch = rng.uniform(4, 20), rng.uniform(0.7, 1.8), rng.uniform(0.4, 2.5)
    posts = [
        shape(Kind.BOX, (x, 0, -0.2), (0.06, 0.06, height + 0.2))
        for x in np.arange(-length / 2, length / 2, pitch)
    ]
    return posts + box(length, 0.05, rng.uniform(0.04, 0.3), height - 0.1)


def rails(rng: Generator, length: float) -> Parts:
    """A crash barrier, or a fence of bars. Each ring meets a bar at a place that travels with the robot."""
    pitch, thickness = rng.uniform((0.3, 0.04), (0.55, 0.25))
    levels = pitch * np.arange(1, rng.integers(2, 5))
    bars = [shape(Kind.BOX, (0, rng.uniform(0, 0.2), z), (length, 0.06, thickness)) for z in levels]
    places = np.arange(-length / 2, length / 2, rng.uniform(2, 4))
    return bars + [shape(Kind.BOX, (x, 0.25, -0.2), (0.08, 0.08, levels[-1] + 0.2)) for x in places]


def table(rng: Generator) -> Parts:
    """Or a chair, when small."""
    length, width, height = rng.uniform((0.4, 0.4, 0.42), (2.0, 0.9, 0.9))
    legs = [
        shape(Kind.BOX, (x * length / 2, y * width / 2, 0), (0.04, 0.04, height))
        for x in (-1, 1)
        for y in (-1, 1)
    ]
    upright = shape(
        Kind.BOX, (0, rng.uniform(0, width / 2), height), (min(length, 0.55), 0.05, rng.uniform(0.05, 0.6))
    )
    return [*legs, *box(length, width, 0.05, height), upright]


def crate(rng: Generator) -> Parts:
    return box(*rng.uniform((0.3, 0.3, 0.15), (1.5, 0.9, 2.0)))


def pallet(rng: Generator) -> Parts:
    return box(*rng.uniform((0.6, 0.6, 0.1), (2.4, 1.2, 0.35)))


def van(rng: Generator) -> Parts:
    return _vehicle(rng.uniform(4.8, 8.0), rng.uniform(1.9, 2.3), rng.uniform(1.9, 3.0), 0.25)
