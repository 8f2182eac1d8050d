"""Random layouts for each kind of scene."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from aquila_slam.simulation import props
from aquila_slam.simulation.buildings import deck, lift, ring, stairwell
from aquila_slam.simulation.company import Escort, Group
from aquila_slam.simulation.props import pick
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.sites import flat, rolling, room
from aquila_slam.simulation.world import MOVER_TICK, World

QUARTER = np.pi / 2


def _progress(world: World, speed: float, pauses: int) -> np.ndarray:
    """Distance covered by each of the world's times, by someone who stops now and then."""
    pace = np.full(len(world.times), speed)
    for start in world.rng.uniform(0, world.times[-1], pauses):
        half = world.rng.uniform(1.0, 6.0)
        pace *= np.clip((np.abs(world.times - start) - half) / 0.7, 0.0, 1.0)
    return np.cumsum(pace) * MOVER_TICK


def _sway(world: World, amplitude: float) -> np.ndarray:
    """A slow drift that stops when the robot does."""
    return amplitude * np.sin(world.robot_travelled / world.rng.uniform(3, 9) + world.rng.uniform(0, 7))


def passers_by(world: World, counts: tuple[int, int], lanes: tuple[float, float], cyclists: float) -> None:
    """People who go up and down the route, or cross it."""
    rng, route = world.rng, world.route
    for _ in range(rng.integers(*counts)):
        cycling = rng.random() < cyclists
        speed = rng.uniform(2.5, 5.5) if cycling else rng.uniform(0.7, 1.8)
        covered = _progress(world, speed, pauses=pick(rng, 0, 0, 1, 3)) + rng.uniform(0, 1000)
        if cycling or lanes[1] < 3 or rng.random() < 0.75:
            along = np.abs(covered % (2 * route.length) - route.length)
            left = pick(rng, -1, 1) * rng.uniform(*lanes) + 0.1 * np.sin(covered / 3)
        else:
            along = rng.uniform(0, route.length) + 2.0 * np.cos(covered / lanes[1])
            left = lanes[1] * np.sin(covered / lanes[1])
        body = props.cyclist(rng) if cycling else props.person(rng)
        world.add_mover(body, route.beside(along, left), legs=True, berth=0.9)


def still(rng: Generator) -> World:
    """160 m round a building, with a stop and a turn on the spot."""
    length, side, radius = rng.uniform(38, 48), pick(rng, -1, 1), 4.0
    width = 80 - np.pi * radius - length
    driver = Driver(1.6).wait(rng.uniform(0.5, 2)).straight(length).turn(side * QUARTER, radius)
    driver.straight(width / 2).wait(rng.uniform(2, 5)).straight(width / 2).turn(side * QUARTER, radius)
    driver.straight(length + radius).spin(side * pick(rng, 1, -3) * QUARTER, rng.uniform(0.7, 1.5))
    driver.straight(width + radius).turn(side * QUARTER, radius)
    world = World(rng, driver.route(rng, weave=0.05), rolling(rng, rng.uniform(0.015, 0.035)))
    centre = np.array([length / 2, side * (width / 2 + radius)])
    world.place(props.box(length - 8, width - 10, rng.uniform(6, 14), -2.0), centre)
    world.place(props.box(8, width - 6, rng.uniform(5, 9), -2.0), centre + (rng.uniform(-10, 10), 0))
    world.scatter(partial(props.building, sides=(6, 16)), (2, 10), 24, 45)
    world.scatter(props.tree, (30, 80), 5.5, 25)
    world.scatter(props.car, (10, 30), 7.5, 14)
    world.scatter(props.pole, (5, 25), 5, 10)
    world.scatter(props.bush, (0, 30), 6.5, 20)
    return world


def crowd(rng: Generator) -> World:
    """The same, with 70 walkers and cyclists."""
    world = still(rng)
    passers_by(world, (70, 71), lanes=(1.0, 5.0), cyclists=0.2)
    return world


def convoy(rng: Generator) -> World:
    """125 m of open road, between two buses and two cars that start and stop with the robot."""
    first, bend = rng.uniform(40, 75), rng.uniform(-0.1, 0.1)
    driver = Driver(rng.uniform(3.0, 6.0), response=rng.uniform(3.0, 6.0)).wait(rng.uniform(3.0, 4.5))
    driver.straight(first).wait(rng.uniform(6, 9)).turn(bend, 15 / abs(bend)).straight(110 - first)
    world = World(rng, driver.wait(3.0).route(rng, weave=0.01), rolling(rng, rng.uniform(0.0, 0.006)))
    world.scatter(props.pole, (8, 16), 7, 11)
    world.scatter(props.tree, (6, 16), 9, 30)
    world.scatter(props.shed, (1, 5), 18, 40)
    places = [(props.bus, rng.uniform(-3, 3), side * rng.uniform(2.8, 4.0)) for side in (-1, 1)]
    places += [(props.car, side * rng.uniform(6, 11), rng.uniform(-0.3, 0.3)) for side in (-1, 1)]
    for make, ahead, left in places:
        along = world.robot_travelled + ahead + _sway(world, pick(rng, 0.0, 0.5))
        world.add_mover(make(rng), world.route.beside(along, left + _sway(world, pick(rng, 0.0, 0.05))))
    return world


def corridor(rng: Generator) -> World:
    """70 m of bare corridor with one corner. Four people and a cart keep pace; others come the other way."""
    first, side, half = rng.uniform(28, 42), pick(rng, -1, 1), rng.uniform(1.2, 1.6)
    driver = Driver(1.1).wait(rng.uniform(0.5, 2)).straight(first - 1).turn(side * QUARTER, 1.0)
    world = World(rng, driver.straight(69 - first).route(rng, weave=0.04), flat)
    back, end = -rng.uniform(5, 8), side * (70 - first + rng.uniform(6, 9))
    corners = [(back, -half * side), (first + half, -half * side), (first + half, end), (first - half, end)]
    room(world, [*corners, (first - half, half * side), (back, half * side)], rng.uniform(2.4, 3.2))
    for ahead, make in zip(
        rng.permutation([-3.6, -2.0, 1.9, 3.2, 4.6]), [props.cart] + 4 * [props.person], strict=True
    ):
        along = world.robot_travelled + ahead + _sway(world, pick(rng, 0.0, 0.3))
        xy = world.route.beside(along, rng.uniform(-0.7, 0.7))
        world.add_mover(make(rng), xy, legs=make is props.person)
    passers_by(world, (3, 7), lanes=(0.7, half - 0.4), cyclists=0.0)
    return world


def tunnel(rng: Generator) -> World:
    """50 m of a corridor with no ends and no features, and nobody in it."""
    world = World(rng, Driver(1.1).wait(1).straight(50).route(rng, weave=0.03), flat)
    for side in (-1.3, 1.3):
        world.place(props.box(600, 0.2, 2.6), (0, side))
    world.place(props.box(600, 3, 0.2, lift=2.6), (0, 0))
    return world


def warehouse(rng: Generator) -> World:
    """Up and down aisles that all look alike."""
    bays, bay, pitch = rng.integers(6, 10), 2.7, rng.uniform(4.2, 5.0)
    driver = Driver(rng.uniform(1.0, 1.8)).wait(1.0)
    for side in (1, -1):
        driver.straight(bays * bay + 2).turn(side * np.pi, pitch / 2)
    world = World(rng, driver.straight(bays * bay + 2).route(rng, weave=0.02), flat)
    for row in range(-1, 5):
        for place in range(bays):
            world.place(props.rack(rng, bay), (1 + (place + 0.5) * bay, (row - 0.5) * pitch))
    low, high = (-7.0, -2.5 * pitch), (bays * bay + 9, 4.5 * pitch)
    room(world, [low, (high[0], low[1]), high, (low[0], high[1])], 7.0)
    passers_by(world, (4, 12), lanes=(0.8, 1.1), cyclists=0.0)
    return world


def ramps(rng: Generator) -> World:
    """Up a ramp, over a deck and down again, out of doors."""
    run, grade = rng.uniform(8, 16), rng.uniform(0.06, 0.14)
    bends = np.cumsum([rng.uniform(8, 14), run, rng.uniform(8, 16), run])
    driver = Driver(rng.uniform(1.0, 2.0)).wait(1.0).straight(bends[-1] + 6).turn(rng.uniform(-2, 2), 3.0)
    route = driver.straight(8).route(rng, weave=0.06)
    world = World(rng, route, lambda x, _: np.interp(x, bends, (0, run * grade, run * grade, 0)))
    world.scatter(partial(props.building, sides=(4, 10)), (5, 12), 12, 25)
    world.scatter(props.pole, (10, 25), 4.5, 9)
    world.scatter(props.tree, (5, 20), 6, 20)
    passers_by(world, (5, 20), lanes=(1.0, 4.0), cyclists=0.1)
    return world


def office(rng: Generator) -> World:
    """A cluttered room, where people stop and go among the furniture. The robot may never move."""
    length, width = rng.uniform(8, 22), rng.uniform(7, 14)
    driver = Driver(rng.uniform(0.4, 1.2)).wait(pick(rng, 1.0, 8.0, 25.0)).straight(length - 6)
    route = driver.spin(np.pi, rng.uniform(0.5, 1.5)).straight(length - 6).wait(3.0).route(rng, weave=0.05)
    world = World(rng, route, flat)
    low, high = np.array([-3.0, -rng.uniform(1.5, width - 1.5)]), np.array([length - 3, 0.0])
    high[1] = low[1] + width
    room(
        world,
        [(low[0], low[1]), (high[0], low[1]), (high[0], high[1]), (low[0], high[1])],
        rng.uniform(2.5, 4),
    )
    for xy in rng.uniform(low, high, (int(length * width * rng.uniform(0.1, 0.4)), 2)):
        if abs(xy[1]) > 1.5:
            make = rng.choice(np.array(5 * [props.table] + 3 * [props.crate] + [props.bush, props.person]))
            world.place(make(rng), xy, pick(rng, 0, QUARTER, rng.uniform(0, np.pi)))
    world.place(props.pane(rng), (length / 2, rng.choice([low[1] + 0.5, high[1] - 0.5])))
    for _ in range(rng.integers(1, 6)):
        stops = rng.uniform(low + 0.4, high - 0.4, (40, 2))
        marks = np.r_[0, np.cumsum(np.linalg.norm(np.diff(stops, axis=0), axis=1))]
        covered = _progress(world, rng.uniform(0.45, 1.5), pauses=int(rng.integers(5)))
        xy = np.stack([np.interp(covered, marks, axis) for axis in stops.T], axis=1)
        world.add_mover(props.person(rng), xy, legs=True, berth=0.9)
    return world


def street(rng: Generator) -> World:
    """A road with parked cars, railings and traffic both ways, at anything from a standstill to 25 m/s."""
    speed, bend = np.exp(rng.uniform(np.log(2.0), np.log(25.0))), rng.uniform(-0.9, 0.9)
    driver = Driver(speed, response=max(2.0, speed / 2)).wait(pick(rng, 0.1, 0.1, 15.0)).straight(8 * speed)
    route = driver.turn(bend / max(1.0, speed / 6), 8 * speed).straight(6 * speed).route(rng, weave=0.01)
    world, many = World(rng, route, rolling(rng, rng.uniform(0.0, 0.015))), int(route.length / 20) + 4
    world.scatter(partial(props.building, sides=(5, 16)), (many, 3 * many), 20, 35, overrun=30)
    for make in (props.tree, props.pole, props.bush, props.crate, props.person):
        world.scatter(make, (many // 2, 3 * many), 7, 16, overrun=30)
    for along in np.arange(-30, route.length + 30, 7.0):
        make = pick(rng, props.car, props.car, props.van, props.railing, props.pane)
        left = pick(rng, -1, 1)
        here, ahead = route.beside(
            np.array([along, along + 1]), left * (5.8 if make in (props.car, props.van) else 8)
        )
        world.place(make(rng), here, np.arctan2(*(ahead - here)[::-1]))
    for lane, pace in ((3.2, -rng.uniform(4, 15)), (-3.2, speed * rng.uniform(0.5, 1.5))):
        for start in np.arange(-200, route.length + 400, 16.0):
            if rng.random() < 0.3:
                make = pick(rng, props.car, props.car, props.van, props.bus, props.cyclist)
                world.add_mover(
                    make(rng), route.beside(start + pace * world.times, lane), legs=make is props.cyclist
                )
    world.add_mover(
        props.car(rng), route.beside(world.robot_travelled * rng.uniform(1, 1.2) + rng.uniform(7, 25), 0.0)
    )
    passers_by(world, (many, 2 * many), lanes=(7.0, 11.0), cyclists=0.3)
    return world


def town(rng: Generator) -> World:
    """2 km round a few blocks, over the same streets again in both directions, with traffic on foot."""
    block, radius, speed = rng.uniform(115, 125), 8.0, rng.uniform(7, 9)
    driver = Driver(speed, response=2.0).wait(2.0)
    for blocks, side in ((2, 1), (2, 1), (2, 1), (2, 1), (1, 1), (2, -1), (1, -1), (2, -1), (2, -1), (1, -1)):
        driver.straight(blocks * block - 2 * radius).turn(side * QUARTER, radius)
    world = World(rng, driver.straight(20).route(rng, weave=0.01), rolling(rng, rng.uniform(0.004, 0.012)))
    world.scatter(partial(props.building, sides=(8, 20)), (150, 200), 22, 36)
    for make in (props.tree, props.pole, props.car, props.bush):
        world.scatter(make, (150, 300), 7, 14)
    passers_by(world, (60, 61), lanes=(2.5, 5.0), cyclists=0.3)
    return world


def highway(rng: Generator) -> World:
    """1 km that never comes back, past trees and sheds."""
    driver = Driver(rng.uniform(11, 14), response=4.0).wait(0.5)
    for _ in range(4):
        driver.straight(170).turn(bend := pick(rng, -1, 1) * rng.uniform(0.3, 0.7), 80 / abs(bend))
    world = World(rng, driver.route(rng, weave=0.005), rolling(rng, 0.01))
    world.scatter(props.shed, (30, 50), 14, 35, overrun=30)
    for make in (props.tree, props.pole, props.bush):
        world.scatter(make, (80, 140), 6, 25, overrun=30)
    return world


def escort(rng: Generator) -> World:
    """Traffic that pulls away with the robot, each vehicle in its own time."""
    return Escort.drawn(rng)(rng)


def group(rng: Generator) -> World:
    """Down a corridor in a group with two carts."""
    return Group.drawn(rng)(rng)


def meadow(rng: Generator) -> World:
    """A jolting ride over rough ground, among saplings and bushes. There is no wall, and nothing tall."""
    driver, side = Driver(rng.uniform(1.2, 2.0), response=0.6).wait(2.0), pick(rng, -1, 1)
    driver.straight(15).turn(side * np.pi, 2.5).straight(12).wait(1.0).turn(-side * QUARTER, 1.5)
    hills, bumps = rolling(rng, 0.03), rolling(rng, 0.03, wavelengths=(2.5, 8.0))
    world = World(rng, driver.straight(8).route(rng, weave=0.05), lambda x, y: hills(x, y) + bumps(x, y))
    world.jolt = rng.uniform(0.005, 0.012)
    world.scatter(props.sapling, (60, 90), 1.8, 20)
    world.scatter(props.bush, (30, 60), 2.5, 20)
    passers_by(world, (2, 5), lanes=(1.0, 4.0), cyclists=0.0)
    return world


def avenue(rng: Generator) -> World:
    """A narrow street, close past cars with windows and dark paint, and kerbs, gardens and side roads."""
    speed, half = rng.uniform(2.5, 13.0), rng.uniform(2.4, 5.5)
    driver = Driver(speed, response=3.0).wait(pick(rng, 0.1, 4.0)).straight(9 * speed)
    route = driver.turn(rng.uniform(-1.2, 1.2), 5 * speed).straight(8 * speed).route(rng, weave=0.01)
    world = World(rng, route, rolling(rng, rng.uniform(0.0, 0.02)))
    world.wind, lane = pick(rng, 0.0, 0.05, 0.15), half > 4.2

    def line(make: Callable[[Generator], props.Parts], pitch: float, left: float, share: float) -> None:
        for along in np.arange(-40, route.length + 40, pitch):
            for side in (-1, 1):
                if rng.random() < share:
                    places = along + np.array([0, 1]) + rng.uniform(0, 0.6)
                    here, ahead = route.beside(places, side * (left + rng.uniform(0, 0.3)))
                    world.place(make(rng), here, np.arctan2(*(ahead - here)[::-1]) + pick(rng, 0, np.pi))

    def garden(rng: Generator) -> props.Parts:
        wall = props.box(rng.uniform(2, 8), 0.25, rng.uniform(0.6, 2.2), -0.2)
        return pick(rng, wall, props.hedge(rng), props.hedge(rng), props.railing(rng), props.pane(rng))

    line(lambda rng: pick(rng, *5 * [props.glazed_car], props.van)(rng), 6.6, half, rng.uniform(0.3, 0.9))
    line(lambda _: props.box(8.3, 2.2, 0.42, -0.3), 8.0, half + 2.2, pick(rng, 0.0, 0.9))
    line(lambda rng: pick(rng, props.leafy_tree, props.pole, props.crate)(rng), 7.0, half + 2.9, 0.5)
    rails = props.rails(rng, 8.2)
    line(*pick(rng, (garden, 8.0, half + 3.8, 0.7), (lambda _: rails, 8.0, half + 3.8, 1.0)))
    line(lambda rng: pick(rng, props.glazed_car, props.bush, props.tree)(rng), 6.0, half + 6.5, 0.5)
    line(partial(props.building, sides=(6, 13)), 15.0, half + rng.uniform(10, 15), 0.8)
    for start in np.arange(20, route.length + 150, 25.0):
        if rng.random() < 0.4:
            make = pick(rng, props.glazed_car, props.glazed_car, props.van) if lane else props.cyclist
            path = route.beside(start - min(speed + 2, 6 + 6 * lane) * world.times, half / 2 + 0.1)
            world.add_mover(make(rng), path, legs=not lane)
    for side in (-1, 1):
        gap = side * (rng.uniform(7, 20) + rng.uniform(0, 0.15) * world.robot_travelled)
        world.add_mover(props.glazed_car(rng), route.beside(world.robot_travelled + gap, 0.0))
    passers_by(world, (4, 12), lanes=(half + 1.5, half + 2.3), cyclists=0.2)
    return world


def grove(rng: Generator) -> World:
    """Under low trees and through long grass, in a wind, with a few people about."""
    driver, side = Driver(rng.uniform(0.8, 2.5), response=0.5).wait(rng.uniform(1, 5)), pick(rng, -1, 1)
    driver.straight(18).turn(side * QUARTER, 1.0).straight(6).spin(side * QUARTER, 1.2).straight(18)
    world = World(rng, driver.route(rng, weave=0.04), rolling(rng, 0.025, wavelengths=(5.0, 30.0)))
    world.jolt, world.wind = rng.uniform(0.0, 0.004), rng.uniform(0.03, 0.25)
    world.scatter(props.leafy_tree, (50, 110), 2.6, 18)
    world.scatter(props.tuft, (80, 250), 1.3, 16)
    world.scatter(props.pallet, (0, 12), 1.5, 10)
    world.scatter(props.pole, (3, 12), 3.0, 20)
    passers_by(world, (4, 12), lanes=(0.8, 2.5), cyclists=0.05)
    return world


def quay(rng: Generator) -> World:
    """Along the edge of a drop and back, past pallets, railings and long sheds."""
    edge, depth, length = rng.uniform(1.5, 4.0), rng.uniform(0.4, 1.5), rng.uniform(18, 28)
    driver = Driver(rng.uniform(0.8, 2.5)).wait(1.0).straight(length).turn(np.pi, 1.5).straight(length)
    world = World(rng, driver.route(rng, weave=0.02), lambda _, y: np.where(y < -edge, -depth, 0.0))
    for x in np.arange(-20, length + 20, 9.0):
        for y in (rng.uniform(14, 22), -rng.uniform(14, 25)):
            if rng.random() < 0.6:
                shed = props.box(*rng.uniform((2.5, 5, 3), (7, 13, 6)))
                world.place(shed, (x, y), rng.normal(0, 0.15))
        world.place(props.pallet(rng), (x, rng.uniform(4.8, 7)), rng.uniform(0, np.pi))
        world.place(props.pole(rng), (x + 4, rng.uniform(5, 9)))
    world.place(props.rails(rng, 80.0), (0, rng.uniform(5, 8)))
    passers_by(world, (0, 3), lanes=(0.8, 1.0), cyclists=0.0)
    return world


SCENES = {
    make.__name__: make
    for make in (
        crowd,
        still,
        convoy,
        escort,
        corridor,
        group,
        tunnel,
        warehouse,
        ramps,
        meadow,
        office,
        street,
        avenue,
        grove,
        quay,
        town,
        highway,
        stairwell,
        ring,
        deck,
        lift,
    )
}
