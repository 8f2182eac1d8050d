"""Scores for tracks, against the true movers of each scan."""

from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

TRACKED_RANGE = 20.0  # m
MATCH = 1.0  # m between centres, and a quarter of a true length beyond 4 m
OSPA_CUTOFF = 2.0  # m
FEWEST_POINTS = 5  # on a mover that counts as seen
MOVING_SPEED = 0.3  # m/s

MOVER = np.dtype(
    [("id", "i8"), ("place", "f8", 2), ("velocity", "f8", 2), ("length", "f8"), ("points", "i8")]
)


def ospa(found: np.ndarray, true: np.ndarray) -> float:
    """The first-order OSPA distance between two sets of places."""
    most = max(len(found), len(true))
    distances = np.minimum(cdist(found, true), OSPA_CUTOFF)
    paired = distances[linear_sum_assignment(distances)]
    return float(paired.sum() + OSPA_CUTOFF * (most - len(paired))) / max(most, 1)


@dataclass
class TrackScore:
    """A mover who is paused or out of sight counts neither way."""

    found: int = 0
    missed: int = 0
    false: int = 0
    switches: int = 0
    speed_errors: list[float] = field(default_factory=list)
    ids: set[int] = field(default_factory=set)
    _last_ids: dict[int, int] = field(default_factory=dict)

    def add(self, tracks: np.ndarray, truth: np.ndarray, sensor: np.ndarray) -> None:
        """Both are of MOVER, in the same frame as the sensor's place."""
        self.ids.update(tracks["id"].tolist())
        reach = np.maximum(MATCH, truth["length"] / 4)
        costs = np.minimum(cdist(tracks["place"], truth["place"]) / reach, 1.0)
        ours, theirs = linear_sum_assignment(costs)
        ours, theirs = (each[costs[ours, theirs] < 1] for each in (ours, theirs))
        near, true_near = (
            np.linalg.norm(each["place"] - sensor, axis=1) < TRACKED_RANGE for each in (tracks, truth)
        )
        due = (
            true_near
            & (truth["points"] >= FEWEST_POINTS)
            & (np.linalg.norm(truth["velocity"], axis=1) > MOVING_SPEED)
        )
        self.false += int(near.sum() - near[ours].sum())
        self.found += int(due[theirs].sum())
        self.missed += int(due.sum() - due[theirs].sum())
        for track, mover in zip(tracks[ours[due[theirs]]], truth[theirs[due[theirs]]], strict=True):
            self.speed_errors.append(abs(np.hypot(*track["velocity"]) - np.hypot(*mover["velocity"])))
            self.switches += self._last_ids.get(mover["id"], track["id"]) != track["id"]
            self._last_ids[mover["id"]] = track["id"]

    def scores(self) -> dict[str, float | None]:
        if not self.found:
            return {}
        return {
            "tracks": len(self.ids),
            "track_precision": 100 * self.found / (self.found + self.false),
            "track_recall": 100 * self.found / (self.found + self.missed),
            "track_speed_error": float(np.mean(self.speed_errors)),
            "track_switches": 100 * float(self.switches) / self.found,
        }
