"""The multi-target filter: residuals between predictions and detections decide survival, death and birth."""

from typing import Protocol

import numpy as np
from scipy.optimize import linear_sum_assignment

from aquila_slam.core.jit import brief
from aquila_slam.core.tables import table
from aquila_slam.core.voxels import NONE
from aquila_slam.doppler import kalman
from aquila_slam.doppler.belief import MOVING_SPEED, add_doppler_odds, add_odds, belief_of
from aquila_slam.doppler.tracks import FEWEST_POINTS, SEEN, TRACK_STATE, is_vehicle, outside

AGILITY = 0.5  # m^2/s^3: how fast a velocity is forgotten
FIRST_SPEED = 4.0  # m/s, as a standard deviation
TRAVEL = 0.1  # m, at least, before it is confirmed
GATE = 3.5  # standard deviations
BIRTHS, VIEW, CLUTTER_MEMORY = 0.3, 1600.0, 5  # of true movers in a scan; m^2; scans
UNCONFIRMED_LIFE, OCCLUSION = 0.25, 3.0  # s without a detection
REPORTED_FOR, ESTABLISHED = 0.15, 10  # s without one, for a track with so many hits
EXISTS, DECISIVE = 3.0, 4.0  # the log-odds of existence and of motion that confirm a track


class MotionModel(Protocol):
    def expected(self, tracks: np.ndarray, elapsed: float) -> tuple[np.ndarray, np.ndarray]:
        """Each track's acceleration and agility."""


class ConstantVelocity:
    def expected(self, tracks: np.ndarray, elapsed: float) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((len(tracks), 2)), np.full(len(tracks), AGILITY)


class Tracker:
    """Call `predict`, then `update`."""

    def __init__(self, hold_time: float, model: MotionModel) -> None:
        self.tracks, self.stamp = np.empty(0, TRACK_STATE), 0.0
        self._hold_time, self._model, self._last_id, self._last_serial = hold_time, model, 0, 0
        self._clutter = 0.0  # births a scan, nearly all of which come to nothing

    def predict(self, stamp: float) -> None:
        elapsed, self.stamp, tracks = stamp - self.stamp, stamp, self.tracks
        life = np.where(tracks["id"] > 0, OCCLUSION, max(UNCONFIRMED_LIFE, 1.5 * min(elapsed, 1.0)))
        alive = stamp - tracks["seen_at"] < life
        alive &= (tracks["id"] == 0) | (tracks["seen_at"] - tracks["moved_at"] <= self._hold_time)
        self.tracks = tracks.compress(alive & ~_duplicates(tracks))
        kalman.predict(self.tracks, elapsed, *self._model.expected(self.tracks, elapsed))

    def drop_those_round(self, sensor: np.ndarray) -> None:
        """A box with the sensor in it has swallowed movers on both sides."""
        offsets = (sensor - self.tracks["state"][:, :2]) @ (1, 1j) * np.exp(-1j * self.tracks["yaw"])
        within = self.tracks["size"][:, :2] / 2 > np.abs([offsets.real, offsets.imag]).T
        self.tracks = self.tracks.compress(~within.all(axis=1))

    def as_swept(self) -> np.ndarray:
        """The tracks, each where it will be when the beams come round to it."""
        tracks = self.tracks.copy()
        tracks["state"][:, :2] = _swept_places(tracks)
        return tracks

    def update(self, detections: np.ndarray) -> np.ndarray:
        """Returns each detection's place in `tracks`."""
        odds, gated = self._association_odds(detections)
        owners = _assigned(detections["track"], np.where(gated, odds, 0.0))
        followed, orphans = np.flatnonzero(owners != NONE), np.flatnonzero(owners == NONE)
        self._follow(owners[followed], detections[followed], odds[followed, owners[followed]])
        self._clutter += (len(orphans) - self._clutter) / CLUTTER_MEMORY
        owners[orphans] = len(self.tracks) + np.arange(len(orphans))
        tracks = self.tracks = np.concatenate(
            [self.tracks, self._born(detections[orphans])], dtype=TRACK_STATE
        )
        add_odds(tracks, owners, detections["odds"])
        tracks["belief"] = belief_of(tracks)
        needed = EXISTS * np.where(tracks["hits"] > 2, 1, 2)  # two points make any line
        is_sure = (tracks["existence"] > needed) & (tracks["belief"] > DECISIVE)
        is_sure &= tracks["farthest"] > TRAVEL
        confirmed = np.flatnonzero((tracks["id"] == 0) & is_sure)
        tracks["id"][confirmed] = self._last_id + 1 + np.arange(len(confirmed))
        self._last_id += len(confirmed)
        return owners

    def add_doppler(
        self, owners: np.ndarray, sight: np.ndarray, speeds: np.ndarray, moves: np.ndarray
    ) -> None:
        kalman.update_by_doppler(self.tracks, owners, np.ascontiguousarray(sight), speeds)
        add_doppler_odds(self.tracks, owners, moves)

    def reported(self) -> np.ndarray:
        """The movers that are in view. One of long standing may miss a scan."""
        tracks = self.tracks
        patience = np.where(tracks["hits"] < ESTABLISHED, 0.0, REPORTED_FOR)
        in_view = (self.stamp - tracks["seen_at"] <= patience) & (tracks["points"] >= FEWEST_POINTS)
        return tracks.compress((tracks["id"] > 0) & (tracks["belief"] > 0) & in_view)

    def _association_odds(self, detections: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By detection and track: the log-odds of the pair against clutter, and whether it is in the gate."""
        innovations = detections["place"][:, None] - _swept_places(self.tracks)
        ours, theirs = (
            each["covariance"][:, 0, 0] + each["covariance"][:, 1, 1] for each in (self.tracks, detections)
        )
        variance = (theirs[:, None] + ours) / 2
        distances = (innovations**2).sum(axis=2) / variance
        density = (self._clutter + BIRTHS) / VIEW
        return -distances / 2 - np.log(2 * np.pi * variance * density), distances < GATE**2

    def _follow(self, which: np.ndarray, detections: np.ndarray, odds: np.ndarray) -> None:
        tracks = self.tracks
        kalman.update(tracks, which, detections)
        for name, *_ in SEEN:
            tracks[name][which] = detections[name]
        tracks["seen_at"][which] = self.stamp
        tracks["hits"][which] += 1
        tracks["existence"][which] += odds
        place, velocity = tracks["state"][which, :2], tracks["state"][which, 2:]
        distance = np.linalg.norm(place - tracks["birthplace"][which], axis=1)
        tracks["farthest"][which] = np.maximum(
            distance, tracks["farthest"][which] * (tracks["id"][which] > 0)
        )
        tracks["moved_at"][which[np.linalg.norm(velocity, axis=1) > MOVING_SPEED]] = self.stamp

    def _born(self, detections: np.ndarray) -> np.ndarray:
        count, now = len(detections), self.stamp
        seen = {str(name): detections[name] for name, *_ in SEEN}
        tracks = table(TRACK_STATE, count, hits=1, born_at=now, seen_at=now, moved_at=now, **seen)
        tracks["serial"], self._last_serial = (
            self._last_serial + 1 + np.arange(count),
            self._last_serial + count,
        )
        tracks["existence"] = np.log(BIRTHS / (self._clutter + BIRTHS))
        tracks["state"][:, :2] = tracks["birthplace"] = detections["place"]
        tracks["covariance"][:, :2, :2] = detections["covariance"]
        # Someone on foot is never quick, but a vehicle may be.
        speed = FIRST_SPEED * np.clip(detections["size"][:, 0], 1.0, 3.0)
        tracks["covariance"][:, 2:, 2:] = np.eye(2) * speed[:, None, None] ** 2
        back = np.eye(4) - detections["time"][:, None, None] * np.eye(4, k=2)  # to the middle of the sweep
        tracks["covariance"] = back @ tracks["covariance"] @ back.transpose(0, 2, 1)
        return tracks


def _swept_places(tracks: np.ndarray) -> np.ndarray:
    return tracks["state"][:, :2] + tracks["state"][:, 2:] * tracks["time"][:, None]


def _assigned(boxed: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Each detection's track, or NONE: the one that it was found in, or the likeliest pairing of the rest."""
    owners, odds = boxed.copy(), np.maximum(odds, 0.0)
    odds[boxed != NONE], odds[:, boxed[boxed != NONE]] = 0.0, 0.0
    rows, columns = linear_sum_assignment(odds, maximize=True)
    paired = odds[rows, columns] > 0
    owners[rows[paired]] = columns[paired]
    return owners


@brief
def _duplicates(tracks: np.ndarray) -> np.ndarray:
    """The tracks that are part of another, which then takes the older id."""
    part_of_another = np.zeros(len(tracks), np.bool_)
    for i, whole in enumerate(tracks):
        cosine, sine = np.cos(whole.yaw), np.sin(whole.yaw)
        for j, part in enumerate(tracks):
            if i == j or part_of_another[i] or part.size[0] > whole.size[0]:
                continue
            margin = 0.4 if is_vehicle(whole) else 0.0
            within = outside(whole, part.state[0], part.state[1], cosine, sine) < margin
            difference = (whole.state[2] - part.state[2]) ** 2 + (whole.state[3] - part.state[3]) ** 2
            if within and difference < 0.3 + 4 * (whole.covariance[2, 2] + part.covariance[2, 2]):
                part_of_another[j] = True
                whole.id = min(whole.id, part.id) or max(whole.id, part.id)
    return part_of_another
