"""Short drives in company that hides the world, each laid out by a few numbers that can be searched."""

from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from aquila_slam.simulation import props
from aquila_slam.simulation.route import Driver
from aquila_slam.simulation.sites import flat, rolling, room
from aquila_slam.simulation.world import World

WAIT, DRIVE = 3.0, 12.0  # s


def between(low: float, high: float) -> Any:
    return field(metadata={"limits": (low, high)})


@dataclass(frozen=True)
class Layout:
    """Calling one makes its world."""

    @classmethod
    def at(cls, point: np.ndarray) -> Self:
        """From a number between -1 and 1 for each field."""
        limits = (each.metadata["limits"] for each in fields(cls))
        return cls(
            *(round(float(np.interp(x, (-1, 1), pair)), 2) for x, pair in zip(point, limits, strict=True))
        )

    @classmethod
    def drawn(cls, rng: Generator) -> Self:
        return cls.at(rng.uniform(-1, 1, len(fields(cls))))


def following(world: World, late: float, pace: float) -> np.ndarray:
    """The distance covered by one who does as the robot does, so many seconds later and times as fast."""
    return pace * np.interp(world.times - late, world.times, world.robot_travelled)


@dataclass(frozen=True)
class Escort(Layout):
    """A bus on each side, a van ahead and a car behind, on a road with few landmarks."""

    speed: float = between(1.0, 8.0)
    response: float = between(1.5, 5.0)  # s taken to reach it
    lane: float = between(2.6, 4.5)  # m to the middle of each bus
    left_ahead: float = between(-5.0, 5.0)  # m
    right_ahead: float = between(-5.0, 5.0)
    left_late: float = between(-2.0, 2.0)  # s after the robot that it pulls away
    right_late: float = between(-2.0, 2.0)
    pace: float = between(0.92, 1.08)  # of the buses, over the robot's
    gap: float = between(6.0, 12.0)  # m to the van and to the car
    landmarks: float = between(0.6, 2.5)  # of each kind, in 10 m

    def __call__(self, rng: Generator) -> World:
        driver = Driver(self.speed, self.response).wait(WAIT).straight(self.speed * DRIVE)
        world = World(rng, driver.route(rng, weave=0.005), rolling(rng, 0.004))
        count = int(self.landmarks * (world.route.length + 80) / 10)
        world.scatter(props.pole, (count, count + 1), 7, 11, overrun=30)
        world.scatter(props.tree, (count, count + 1), 9, 30, overrun=10)
        world.scatter(partial(props.building, sides=(4, 10)), (count // 4, count // 4 + 1), 18, 40)
        for ahead, late, left in (
            (self.left_ahead, self.left_late, self.lane),
            (self.right_ahead, self.right_late, -self.lane),
        ):
            world.add_mover(
                props.bus(rng), world.route.beside(following(world, late, self.pace) + ahead, left)
            )
        for make, ahead in ((props.van, self.gap), (props.car, -self.gap)):
            world.add_mover(make(rng), world.route.beside(world.robot_travelled + ahead, 0.0))
        return world


@dataclass(frozen=True)
class Group(Layout):
    """A tall cart ahead and another behind, each pushed by one person and with another beside it."""

    speed: float = between(0.5, 1.6)
    half_width: float = between(1.1, 2.2)  # m, of the corridor
    end: float = between(5.0, 50.0)  # m from the drive to each end wall
    ahead: float = between(1.5, 4.0)  # m to each cart
    behind: float = between(1.5, 4.0)
    aside: float = between(-0.4, 0.4)  # m
    late: float = between(-0.6, 0.6)  # s after the robot that they set off
    pace: float = between(0.97, 1.03)
    cart_width: float = between(0.6, 1.2)

    def __call__(self, rng: Generator) -> World:
        driver = Driver(self.speed).wait(WAIT).straight(self.speed * DRIVE)
        world, half = World(rng, driver.route(rng, weave=0.02), flat), self.half_width
        back, front = -self.behind - self.end, world.route.length + self.ahead + self.end
        room(world, [(back, -half), (front, -half), (front, half), (back, half)], 2.8)
        along = following(world, self.late, self.pace)
        for lead, side in ((self.ahead, 1), (-self.behind, -1)):
            left = side * self.aside
            world.add_mover(props.box(1.2, self.cart_width, 1.7, 0.1), world.route.beside(along + lead, left))
            for place, sideways in ((lead + side, left), (lead + side / 2, -np.copysign(half - 0.45, left))):
                world.add_mover(props.person(rng), world.route.beside(along + place, sideways), legs=True)
        return world
