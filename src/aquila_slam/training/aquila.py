"""The Aquila Optimizer (Abualigah et al., 2021), which minimises over a box."""

import math
from collections.abc import Callable

import numpy as np
from scipy.stats import ortho_group

Costs = Callable[[np.ndarray], np.ndarray]  # of several points, which may be tried side by side

# The moves were made for coordinates of this size: the spiral alone adds up to 20 to each.
BOUND = 35.0
ALPHA = DELTA = 0.1
BETA = 1.5
LEVY_SCALE = 1.0
LEVY_SIGMA = (
    math.gamma(1 + BETA)
    * math.sin(math.pi * BETA / 2)
    / (math.gamma((1 + BETA) / 2) * BETA * 2 ** ((BETA - 1) / 2))
) ** (1 / BETA)


class Hunt:
    """The four moves, at one moment of a search."""

    def __init__(
        self, flock: np.ndarray, best: np.ndarray, round_: int, rounds: int, rng: np.random.Generator
    ) -> None:
        self.flock, self.best, self.mean = flock, best, flock.mean(axis=0)
        self.round, self.rounds, self.rng = round_, rounds, rng

    def move(self, agent: np.ndarray) -> np.ndarray:
        exploring, first = self.round <= 2 * self.rounds / 3, self.rng.random() < 0.5
        if exploring:
            return self.high_soar() if first else self.contour_flight()
        return self.low_flight() if first else self.walk_and_grab(agent)

    def high_soar(self) -> np.ndarray:
        return self.best * (1 - self.round / self.rounds) + self.mean - self.best * self.rng.random()

    def contour_flight(self) -> np.ndarray:
        axes = np.arange(1, len(self.best) + 1)
        radius, angle = self.rng.uniform(1, 20) + 0.00565 * axes, 1.5 * np.pi - 0.005 * axes
        spiral = radius * (np.cos(angle) - np.sin(angle))
        return self.best * self._levy() + self.rng.choice(self.flock) + spiral * self.rng.random()

    def low_flight(self) -> np.ndarray:
        anywhere = self.rng.uniform(-BOUND, BOUND, len(self.best))
        return (self.best - self.mean) * ALPHA - self.rng.random() + anywhere * DELTA

    def walk_and_grab(self, agent: np.ndarray) -> np.ndarray:
        quality = self.round ** (self.rng.uniform(-1, 1) / max((1 - self.rounds) ** 2, 1))
        motion, slope = self.rng.uniform(-1, 1), 2 * (1 - self.round / self.rounds)
        return (
            quality * self.best
            - motion * agent * self.rng.random()
            - slope * self._levy()
            + self.rng.random() * motion
        )

    def _levy(self) -> np.ndarray:
        u, v = self.rng.standard_normal((2, len(self.best)))
        return LEVY_SCALE * u * LEVY_SIGMA / np.abs(v) ** (1 / BETA)


def aquila_search(
    costs_of: Costs, start: np.ndarray, trials: int, rng: np.random.Generator, agents: int = 3
) -> np.ndarray:
    """The best point found in [-1, 1] on each axis, beginning with `start`.

    The moves shrink toward the origin, and the spiral runs along one diagonal, wherever the optimum is.
    So each move is made in a frame of its own: between the best point and the flock, and turned at random.
    """
    agents, rounds = min(agents, trials), math.ceil(trials / agents) - 1
    flock = np.r_[[start], rng.uniform(-1, 1, (agents - 1, len(start)))]
    costs = costs_of(flock)
    for round_ in range(1, rounds + 1):
        origin, candidates = (flock[costs.argmin()] + flock.mean(axis=0)) / 2, []
        for number in range(min(agents, trials - round_ * agents)):
            axes = ortho_group.rvs(len(start), random_state=rng)
            seen = BOUND * (flock - origin) @ axes
            move = Hunt(seen, seen[costs.argmin()], round_, rounds, rng).move(seen[number])
            candidates.append(np.clip(origin + axes @ move / BOUND, -1, 1))
        for number, found in enumerate(costs_of(np.array(candidates))):
            if found < costs[number]:
                flock[number], costs[number] = candidates[number], found
    return flock[costs.argmin()]


def random_search(
    costs_of: Costs, start: np.ndarray, trials: int, rng: np.random.Generator, agents: int = 3
) -> np.ndarray:
    """The baseline. It has no use for agents: all of its points can be tried at once."""
    points = np.r_[[start], rng.uniform(-1, 1, (trials - 1, len(start)))]
    return points[costs_of(points).argmin()]
