"""The solids that worlds are made of, and where rays meet them."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from aquila_slam.core.jit import Record, inlined, kernel
from aquila_slam.core.vectors import Vector, add, advance, bearing, dot, load, scale, subtract

SECTORS = 360
GROUND, NOTHING = -1, -2


class Kind(IntEnum):
    BOX = 0
    CYLINDER = 1
    ELLIPSOID = 2


SHAPE = np.dtype(
    [
        ("kind", "i8"),
        ("centre", "f8", 3),
        ("half", "f8", 3),
        ("yaw", "f8"),
        ("velocity", "f8", 3),
        ("depth", "f8"),  # how far a beam gets into foliage, on average; zero for a solid
        ("gloss", "f8"),  # the cosine of incidence under which a beam glances off it, and is lost
        ("albedo", "f8"),
        ("object", "i8"),  # movers count from 1
    ]
)


def shape(
    kind: Kind,
    base: tuple[float, ...],
    size: tuple[float, ...],
    yaw: float = 0.0,
    depth: float = 0.0,
    gloss: float = 0.0,
) -> np.ndarray:
    """A solid of full extents `size`, whose underside is centred on `base`."""
    centre = (base[0], base[1], base[2] + size[2] / 2)
    return np.array((kind, centre, np.divide(size, 2), yaw, 0.0, depth, gloss, 0.0, 0), SHAPE)


class Terrain(NamedTuple):
    heights: np.ndarray  # by x, then y; the edge values continue outward
    corner: tuple[float, float]
    spacing: float
    steepest: float
    highest: float


@inlined
def _height_at(terrain: Terrain, x: float, y: float) -> float:
    u = min(max((x - terrain.corner[0]) / terrain.spacing, 0.0), terrain.heights.shape[0] - 1.001)
    v = min(max((y - terrain.corner[1]) / terrain.spacing, 0.0), terrain.heights.shape[1] - 1.001)
    i, j, heights = int(u), int(v), terrain.heights
    near = heights[i, j] + (heights[i, j + 1] - heights[i, j]) * (v - j)
    far = heights[i + 1, j] + (heights[i + 1, j + 1] - heights[i + 1, j]) * (v - j)
    return near + (far - near) * (u - i)


@kernel
def _heights_at(terrain: Terrain, places: np.ndarray) -> np.ndarray:
    heights = np.empty(len(places))
    for i in range(len(places)):
        heights[i] = _height_at(terrain, places[i, 0], places[i, 1])
    return heights


def ground_height(terrain: Terrain, places: np.ndarray) -> np.ndarray:
    return _heights_at(terrain, np.ascontiguousarray(places, np.float64))


@inlined
def _meet_ground(terrain: Terrain, origin: Vector, direction: Vector, limit: float) -> float:
    """Step along the ray, never farther than the steepest slope could rise to meet it."""
    closing = terrain.steepest - direction[2]
    distance, clearance = 0.0, origin[2] - _height_at(terrain, origin[0], origin[1])
    while distance < limit and closing > 0:
        step = max(clearance / closing, 0.1 + 0.02 * distance)
        point = advance(origin, direction, distance + step)
        remaining = point[2] - _height_at(terrain, point[0], point[1])
        if remaining <= 0:
            return distance + step * clearance / (clearance - remaining)
        if point[2] > terrain.highest and direction[2] >= 0:
            break
        distance, clearance = distance + step, remaining
    return math.inf


@inlined
def _slab(start: float, direction: float) -> tuple[float, float]:
    first, second = (-1.0 - start) / direction, (1.0 - start) / direction
    return min(first, second), max(first, second)


@inlined
def _ball(start: Vector, direction: Vector) -> tuple[float, float]:
    pace = dot(direction, direction)
    closest = -dot(start, direction) / pace
    inside = closest**2 - (dot(start, start) - 1.0) / pace
    return (closest - math.sqrt(inside), closest + math.sqrt(inside)) if inside > 0 else (math.inf, 0.0)


@inlined
def _in_unit_frame(solid: Record, cosine: float, sine: float, a: Vector) -> Vector:
    along, across = cosine * a[0] + sine * a[1], cosine * a[1] - sine * a[0]
    return along / solid.half[0], across / solid.half[1], a[2] / solid.half[2]


@inlined
def _crossing(kind: int, start: Vector, direction: Vector) -> tuple[float, float]:
    """Where a ray enters and leaves a unit solid."""
    if kind == Kind.ELLIPSOID:
        return _ball(start, direction)
    enter, leave = _slab(start[2], direction[2])
    if kind == Kind.CYLINDER:
        side = _ball((start[0], start[1], 0.0), (direction[0], direction[1], 0.0))
    else:
        along, across = _slab(start[0], direction[0]), _slab(start[1], direction[1])
        side = max(along[0], across[0]), min(along[1], across[1])
    return max(enter, side[0]), min(leave, side[1])


class Rays(NamedTuple):
    origin: np.ndarray
    direction: np.ndarray
    time: np.ndarray  # after the instant for which the shapes are placed
    luck: np.ndarray  # exponentially distributed: how far each gets into foliage


@kernel
def _sort_into_sectors(shapes: np.ndarray, rays: Rays, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """For each degree of heading, the shapes that a ray with that heading might meet."""
    viewpoint, wander, duration = load(rays.origin[len(rays.origin) // 2]), 0.0, 0.0
    for i in range(len(rays.origin)):
        wander = max(wander, abs(rays.origin[i, 0] - viewpoint[0]) + abs(rays.origin[i, 1] - viewpoint[1]))
        duration = max(duration, abs(rays.time[i]))
    members, counts = np.empty((SECTORS, len(shapes)), np.int32), np.zeros(SECTORS, np.int64)
    for index in range(len(shapes)):
        solid = shapes[index]
        offset = subtract(load(solid.centre), viewpoint)
        distance = math.hypot(offset[0], offset[1])
        radius = math.hypot(solid.half[0], solid.half[1]) + wander
        radius += duration * math.hypot(solid.velocity[0], solid.velocity[1])
        if distance - radius < limit:
            middle = int(bearing(offset[0], offset[1]) * SECTORS)
            spread = (
                int(math.degrees(math.asin(radius / distance))) + 2 if distance > radius else SECTORS // 2
            )
            for sector in range(middle - spread, middle + spread):
                members[sector % SECTORS, counts[sector % SECTORS]] = index
                counts[sector % SECTORS] += 1
    return members, counts


@kernel
def cast(shapes: np.ndarray, terrain: Terrain, rays: Rays, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """Each ray's length, and the index of the shape that it meets (or GROUND, or NOTHING)."""
    members, counts = _sort_into_sectors(shapes, rays, limit)
    cosines, sines = np.empty(len(shapes)), np.empty(len(shapes))
    for index in range(len(shapes)):
        cosines[index], sines[index] = math.cos(shapes[index].yaw), math.sin(shapes[index].yaw)
    lengths, met = np.empty(len(rays.origin)), np.empty(len(rays.origin), np.int64)
    for i in range(len(rays.origin)):
        origin, direction = load(rays.origin[i]), load(rays.direction[i])
        sector = int(bearing(direction[0], direction[1]) * SECTORS) % SECTORS
        lengths[i], met[i] = limit, NOTHING
        for member in range(counts[sector]):
            index = members[sector, member]
            solid, cosine, sine = shapes[index], cosines[index], sines[index]
            offset = subtract(origin, add(load(solid.centre), scale(load(solid.velocity), rays.time[i])))
            enter, leave = _crossing(
                solid.kind,
                _in_unit_frame(solid, cosine, sine, offset),
                _in_unit_frame(solid, cosine, sine, direction),
            )
            enter += solid.depth * rays.luck[i]
            if 0 < enter < min(leave, lengths[i]):
                lengths[i], met[i] = enter, index
        to_ground = _meet_ground(terrain, origin, direction, lengths[i])
        if to_ground < lengths[i]:
            lengths[i], met[i] = to_ground, GROUND
    return lengths, met


def incidence(solids: np.ndarray, hits: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The cosine of the angle at which each ray meets its solid."""
    turn = np.exp(-1j * solids["yaw"])
    place, way = (
        np.c_[(each[:, :2] @ (1, 1j) * turn).view(float).reshape(-1, 2), each[:, 2]]
        for each in (hits - solids["centre"], directions)
    )
    place /= solids["half"]
    on_face = np.abs(place) == np.abs(place).max(axis=1, keepdims=True)
    normal = np.where((solids["kind"] == Kind.BOX)[:, None], on_face, place / solids["half"])
    return np.abs((normal * way).sum(axis=1)) / np.linalg.norm(normal, axis=1)
