"""Indoor scenes for the map: a stairwell, a ring corridor, a parking deck and a lift."""

import itertools

import numpy as np
from numpy.random import Generator

from aquila_slam.simulation import props
from aquila_slam.simulation.route import TICK, Driver
from aquila_slam.simulation.shapes import SHAPE, Kind, shape
from aquila_slam.simulation.sites import flat, room, wall
from aquila_slam.simulation.world import World

STOREY, SLAB = 3.0, 0.25  # m
RISER, TREAD = 0.17, 0.28  # m


def slab(world: World, low: tuple[float, float], high: tuple[float, float], top: float) -> None:
    length, width = np.subtract(high, low)
    world.place(props.box(length, width, SLAB), np.add(low, high) / 2, level=top - SLAB)


def furnish(world: World, rng: Generator, length: float, width: float, level: float = 0.0) -> None:
    """On both sides of a lane along the x axis."""
    for x in np.arange(-2.0, length - 1.5, 2.0):
        for side in (-1, 1):
            if rng.random() < 0.6:
                size = rng.uniform((0.5, 0.5, 0.7), (1.5, 1.5, 1.9))
                xy = x + rng.uniform(-0.3, 0.3), side * rng.uniform(2.0, width / 2 - 0.9)
                world.place(props.box(*size), xy, rng.uniform(0, np.pi), level)


def stairwell(rng: Generator) -> World:
    """Along a hall, past open stairs that lead down through its floor."""
    near, start, length, width = rng.uniform(1.2, 2.8), rng.uniform(4, 8), 14 * TREAD, rng.uniform(1.2, 2.4)
    route = Driver(rng.uniform(1.0, 1.6)).wait(0.5).straight(17).route(rng, weave=0.02)
    world = World(rng, route, lambda x, _: np.full_like(x, -STOREY))
    world.floor[:] = 0.0
    room(world, [(-5, -8), (22, -8), (22, 6), (-5, 6)], 2 * STOREY)
    slab(world, (-5, -near), (22, 6), 0.0)
    slab(world, (-5, -8), (22, -near - width), 0.0)
    slab(world, (-5, -near - width), (start, -near), 0.0)
    slab(world, (start + length, -near - width), (22, -near), 0.0)
    world.hole = np.array([(0, 0), (0, -width), (length, -width), (length, 0)]) + (start, -near)
    for step in range(1, 17):
        tread = props.box(TREAD, width, STOREY - step * RISER)
        world.place(tread, (start + (step - 0.5) * TREAD, -near - width / 2))
    for x in np.arange(-3.0, 21.0, 3.0):
        world.place(props.crate(rng), (x, rng.uniform(2.5, 5.0)), rng.uniform(0, np.pi), level=0.0)
    return world


def ring(rng: Generator) -> World:
    """Once round an 18 by 28 m block of offices, and a little more, with pilasters along the walls."""
    driver, half, radius = Driver(rng.uniform(1.2, 2.0)).wait(0.5).straight(13), 1.2, 1.0
    for length in (16, 26, 16, 24):
        driver.turn(np.pi / 2, radius).straight(length)
    world = World(rng, driver.route(rng, weave=0.01), flat)
    corners = np.array([(-14, 0), (14, 0), (14, 18), (-14, 18)])
    inward = np.sign((0, 9) - corners)
    room(world, [tuple(each) for each in corners - (half + 0.1) * inward], 2.6)
    world.place(props.box(28 - 2 * half, 18 - 2 * half, 2.6), (0, 9))
    for along in np.cumsum(rng.uniform(2.0, 5.0, 40)):
        if along < 88:
            (xy,) = world.route.beside(np.array([along]), props.pick(rng, -half, half))
            world.place(props.box(0.5, 0.5, 2.6), xy)
    return world


def deck(rng: Generator) -> World:
    """Under a parking deck, up the ramp beyond it, and back over the start."""
    run, radius = rng.uniform(18, 24), 3.0
    driver = Driver(rng.uniform(2.0, 3.0)).wait(0.5).straight(20 + run + 3).turn(np.pi, radius)
    route = driver.straight(run + 3).turn(0.6, 8).straight(4).turn(-0.6, 8).straight(8).route(rng, weave=0.01)
    world = World(
        rng,
        route,
        lambda x, y: np.interp(x, (20, 20 + run), (0, STOREY)) * ((np.abs(y) < 2.6) | (x > 20 + run)),
    )
    world.floor[route.travelled > 20 + run + 3] = STOREY
    slab(world, (-8, -8), (17, 10), STOREY)
    slab(world, (17, 3.5), (21 + run, 8.5), STOREY)
    for level in (0.0, STOREY):
        for x in np.arange(-6.0, 17.0, 5.5):
            world.place(props.box(0.5, 0.5, STOREY - SLAB), (x, -7.5), level=level)
            world.place(props.box(0.5, 0.5, STOREY - SLAB), (x, 9.5), level=level)
            if rng.random() < 0.7:
                world.place(props.car(rng), (x + 2.7, -5.2), np.pi / 2, level)
    for x in np.arange(-12.0, 34 + run, 9.0):
        for y in (-17, 21):
            world.place(props.box(*rng.uniform((3, 3, 8), (7, 7, 12))), (x, y), rng.normal(0, 0.3), 0.0)
    return world


def lift(rng: Generator, stops: tuple[int, ...] = (0, 1), length: float = 18.0) -> World:
    """Along a floor, into a lift and out again, at each of some storeys. Their walls are the same."""
    driver, car, width, ride = Driver(rng.uniform(1.8, 2.2)).wait(0.5), 2.2, 11.0, 8.0
    driver.straight(length + car / 2)
    for number in range(1, len(stops)):
        driver.spin(np.pi, 2.0).wait(ride).straight(length + car / 2)
        if number < len(stops) - 1:
            driver.spin(np.pi, 2.0).straight(length + car / 2)
    world, top = World(rng, route := driver.route(rng), flat), (max(stops) + 1) * STOREY
    corners = [
        (length, 0.6),
        (length, width / 2),
        (-4, width / 2),
        (-4, -width / 2),
        (length, -width / 2),
        (length, -0.6),
    ]
    shaft = [(length, -car / 2), (length + car, -car / 2), (length + car, car / 2), (length, car / 2)]
    for outline in (corners, shaft):
        for start, end in itertools.pairwise(outline):
            wall(world, start, end, top)
    for storey in range(max(stops) + 1):
        slab(world, (-4, -width / 2), (length + 0.1, width / 2), (storey + 1) * STOREY)
        furnish(world, rng, length, width, storey * STOREY)

    times, shut = np.arange(len(route.xy)) * TICK, np.zeros(len(route.xy))
    waiting = (
        (route.xy[:, 0] > length)
        & (np.gradient(route.travelled) == 0)
        & (np.abs(np.gradient(route.yaw)) < 1e-9)
    )
    ends = times[np.flatnonzero(np.diff(waiting.astype(int)) < 0)]
    world.floor[:] = stops[0] * STOREY
    for end, rise in zip(
        [each for each in ends if waiting[np.abs(times - each + ride / 2) < 1].all()],
        np.diff(stops),
        strict=True,
    ):
        since = times - end + ride
        world.floor += rise * STOREY * (1 - np.cos(np.pi * np.clip((since - 1.5) / (ride - 3), 0, 1))) / 2
        shut += np.clip(np.minimum(since, ride - since), 0, 1)

    def machinery(time: float) -> np.ndarray:
        tick, middle = min(round(time / TICK), len(times) - 1), length + car / 2
        plates = (shape(Kind.BOX, (middle, 0, world.floor[tick] + z), (car, car, SLAB)) for z in (-SLAB, 2.3))
        parts = np.array(
            [*plates, shape(Kind.BOX, (length, 1.25 * (1 - shut[tick]), 0), (0.1, 1.25, top))], SHAPE
        )
        parts["albedo"] = 50
        return parts

    world.machinery = machinery
    return world
