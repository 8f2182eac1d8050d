"""The one test that every sensor's word must pass, and the record of which sensors keep failing it."""

from dataclasses import dataclass, field

import numpy as np

from aquila_slam.estimation.state import Factor, Linearized, State, Window

GATE = 3.0  # standard deviations
FEW = 3  # of anything, which prove nothing
MEMORY = 10  # scans


def surprise(factor: Linearized, belief: Window) -> float:
    """The innovation's squared Mahalanobis distance, over the most that the gate lets through."""
    jacobian = factor.jacobian.reshape(len(factor.residuals), -1)
    innovation, rows = factor.residuals + jacobian @ belief.step, len(jacobian)
    covariance = jacobian @ belief.covariance @ jacobian.T + np.eye(rows)
    return float(innovation @ np.linalg.solve(covariance, innovation)) / (rows**0.5 + GATE - 1) ** 2


def admitted(factors: list[Factor], belief: Window, before: State, now: State) -> dict[str, Linearized]:
    """For each sensor, the first of its factors that passes the gate, if any does."""
    passed: dict[str, Linearized] = {}
    for factor in factors:
        if factor.sensor not in passed and surprise(linearized := factor.linearize(before, now), belief) < 1:
            passed[factor.sensor] = linearized
    return passed


@dataclass(frozen=True)
class Trust:
    """For each sensor, the share of recent scans in which the anchors contradicted it."""

    contradicted: dict[str, float] = field(default_factory=dict)

    def heeds(self, sensor: str) -> bool:
        return self.contradicted.get(sensor, 0.0) < 1 / 2

    def after(self, agreed: dict[str, int]) -> "Trust":
        shares = dict(self.contradicted)
        for sensor, passed in agreed.items():
            share = shares.get(sensor, 0.0)
            shares[sensor] = share + ((not passed) - share) / MEMORY
        return Trust(shares)
