"""The robot's drive over the plan of a world."""

from dataclasses import dataclass

import numpy as np

TICK = 0.005  # s


@dataclass(frozen=True)
class Route:
    """Sampled every TICK."""

    xy: np.ndarray
    yaw: np.ndarray
    travelled: np.ndarray

    @property
    def duration(self) -> float:
        return (len(self.xy) - 1) * TICK

    @property
    def length(self) -> float:
        return float(self.travelled[-1])

    def beside(self, travelled: np.ndarray, left: np.ndarray | float) -> np.ndarray:
        """Places by distance along the route and to its left. It continues straight on past both ends."""
        marks = np.arange(0.0, self.length, 0.25)

        def along(distance: np.ndarray) -> np.ndarray:
            within = np.clip(distance, 0.0, marks[-1])
            xy = np.stack([np.interp(within, self.travelled, axis) for axis in self.xy.T], axis=-1)
            yaw = np.interp(np.clip(within, 0.5, marks[-1] - 0.5), self.travelled, self.yaw)
            return xy + (distance - within)[..., None] * np.stack([np.cos(yaw), np.sin(yaw)], axis=-1)

        ahead = along(travelled + 1.0) - along(travelled - 1.0)
        ahead /= np.linalg.norm(ahead, axis=-1, keepdims=True)
        return along(travelled) + np.asarray(left)[..., None] * ahead[..., ::-1] * (-1.0, 1.0)


class Driver:
    """Collects manoeuvres, from the origin and along the x axis."""

    def __init__(self, speed: float, response: float = 1.0) -> None:
        self.speed = speed
        self._response = response  # s taken by a change of speed
        self._commands: list[np.ndarray] = []

    def _hold(self, seconds: float, speed: float, turn_rate: float) -> "Driver":
        self._commands.append(np.tile((speed, turn_rate), (round(seconds / TICK), 1)))
        return self

    def straight(self, distance: float) -> "Driver":
        return self._hold(distance / self.speed, self.speed, 0.0)

    def turn(self, angle: float, radius: float) -> "Driver":
        return self._hold(abs(angle) * radius / self.speed, self.speed, np.sign(angle) * self.speed / radius)

    def wait(self, seconds: float) -> "Driver":
        return self._hold(seconds, 0.0, 0.0)

    def spin(self, angle: float, rate: float) -> "Driver":
        self.wait(self._response)._hold(abs(angle) / rate, 0.0, np.sign(angle) * rate)
        return self.wait(self._response)

    def route(self, rng: np.random.Generator, weave: float = 0.0) -> Route:
        """Smooth the commands and drive them, weaving by up to `weave` radians."""
        window = round(self._response / TICK)
        padded = np.pad(np.concatenate(self._commands), ((window // 2, window // 2), (0, 0)), mode="edge")
        speed, turn_rate = (np.convolve(command, np.ones(window) / window, "valid") for command in padded.T)
        travelled = np.cumsum(speed) * TICK
        wavelength = rng.uniform(5.0, 9.0) * max(1.0, self.speed)
        yaw = np.cumsum(turn_rate) * TICK + weave * np.cos(2 * np.pi * travelled / wavelength)
        xy = np.cumsum(speed[:, None] * np.c_[np.cos(yaw), np.sin(yaw)], axis=0) * TICK
        return Route(xy, yaw, travelled)
