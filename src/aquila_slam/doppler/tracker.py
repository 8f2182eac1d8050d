"""The multi-target filter: residuals between predictions and detections decide survival, death and birth."""

from typing import Protocol

import numpy as np

from aquila_slam.core.extents import VEHICLE
from aquila_slam.core.jit import Record, brief, inlined
from aquila_slam.core.tables import table

NONE = -1
AGILITY = 0.5  # m^2/s^3: how fast a velocity is forgotten
FIRST_SPEED = 4.0  # m/s, as a standard deviation
CARRIED = 7.0  # m/s of doubt for each metre
GATE = 3.5  # standard deviations
CONFIRMING_ODDS, CONFIRMING_TRAVEL = 14.0, 0.2  # as a logarithm, against clutter; m
LEAST_CLUTTER, VIEW, CLUTTER_MEMORY = 0.3, 1600.0, 5  # detections a scan; m^2; scans
UNCONFIRMED_LIFE, OCCLUSION = 0.25, 2.0  # s without a detection
REPORTED_FOR, ESTABLISHED = 0.15, 10  # s without one, for a target with so many hits
MOVING_SPEED = 0.3  # m/s
DOPPLER_NOISE = 0.15  # m/s
SOLID, MOST_SOLID = 5, 100  # scans in which a box has held one object that long, less those in which not

BOX = [("size", "f8", 3), ("yaw", "f8"), ("bottom", "f8"), ("solidity", "i8")]
DETECTION = np.dtype(
    [
        ("place", "f8", 2),
        ("covariance", "f8", (2, 2)),
        ("shift", "f8", 2),  # of the centre, because the box has been resized and not because it has moved
        *BOX,
        ("target", "i8"),  # the one whose box it was found in, or NONE
        ("moving", "?"),  # False for what is only where a mover was
    ],
    align=True,
)
TARGET = np.dtype(
    [
        ("state", "f8", 4),  # x, y, vx, vy
        ("covariance", "f8", (4, 4)),
        *BOX,
        ("id", "i8"),  # 0 until it is confirmed
        ("hits", "i8"),
        ("odds", "f8"),  # that it is no clutter, as a logarithm
        ("birthplace", "f8", 2),
        ("born_at", "f8"),
        ("seen_at", "f8"),
        ("moved_at", "f8"),
        ("evident_at", "f8"),  # when segmentation last found it moving
        ("memory", "f8", 32),  # the motion model's
    ],
    align=True,
)


class MotionModel(Protocol):
    def accelerations(self, targets: np.ndarray, elapsed: float) -> np.ndarray: ...


class Tracker:
    """Call `predict`, then `update`. Without a motion model, velocities are taken as constant."""

    def __init__(self, hold_time: float, model: MotionModel | None = None) -> None:
        self.targets, self.stamp = np.empty(0, TARGET), 0.0
        self._hold_time, self._model, self._last_id = hold_time, model, 0
        self._clutter = 0.0  # births a scan, nearly all of which come to nothing

    def predict(self, stamp: float) -> None:
        elapsed, self.stamp, targets = stamp - self.stamp, stamp, self.targets
        alive = stamp - targets["seen_at"] < np.where(targets["id"] > 0, OCCLUSION, UNCONFIRMED_LIFE)
        alive &= stamp - targets["moved_at"] < self._hold_time + UNCONFIRMED_LIFE
        targets = self.targets = targets.compress(alive & ~_duplicates(targets))
        step, push = np.eye(4) + elapsed * np.eye(4, k=2), np.zeros(4)
        noise = np.diag(np.repeat([elapsed**3 / 3, elapsed], 2))
        noise += elapsed**2 / 2 * (np.eye(4, k=2) + np.eye(4, k=-2))
        if self._model and len(targets):
            push = np.kron([elapsed**2 / 2, elapsed], self._model.accelerations(targets, elapsed))
        targets["state"] = targets["state"] @ step.T + push
        targets["covariance"] = step @ targets["covariance"] @ step.T + AGILITY * noise

    def drop_those_round(self, sensor: np.ndarray) -> None:
        """A box with the sensor in it has swallowed movers on both sides."""
        offsets = (sensor - self.targets["state"][:, :2]) @ (1, 1j) * np.exp(-1j * self.targets["yaw"])
        within = self.targets["size"][:, :2] / 2 > np.abs([offsets.real, offsets.imag]).T
        self.targets = self.targets.compress(~within.all(axis=1))

    def update(self, detections: np.ndarray) -> np.ndarray:
        """Returns each detection's place in `targets`."""
        owners = _associate(self.targets, detections)
        orphans = np.flatnonzero(owners == NONE)
        self._clutter += (len(orphans) - self._clutter) / CLUTTER_MEMORY
        _absorb(self.targets, detections, owners, self.stamp, (self._clutter + LEAST_CLUTTER) / VIEW)
        owners[orphans] = len(self.targets) + np.arange(len(orphans))
        targets = self.targets = np.concatenate(
            [self.targets, self._newborn(detections[orphans])], dtype=TARGET
        )
        travel = np.linalg.norm(targets["state"][:, :2] - targets["birthplace"], axis=1)
        confirmed = np.flatnonzero(
            (targets["id"] == 0) & (targets["odds"] > CONFIRMING_ODDS) & (travel > CONFIRMING_TRAVEL)
        )
        targets["id"][confirmed] = self._last_id + 1 + np.arange(len(confirmed))
        self._last_id += len(confirmed)
        return owners

    def add_doppler(self, owners: np.ndarray, sight: np.ndarray, radial_speeds: np.ndarray) -> None:
        _absorb_doppler(self.targets, owners, np.ascontiguousarray(sight), radial_speeds)

    def reported(self) -> np.ndarray:
        """The confirmed targets that are in view. One of long standing may miss a few scans."""
        unseen_for = self.stamp - self.targets["seen_at"]
        patience = np.where(self.targets["hits"] < ESTABLISHED, 0.0, REPORTED_FOR)
        return self.targets.compress((self.targets["id"] > 0) & (unseen_for <= patience))

    def _newborn(self, detections: np.ndarray) -> np.ndarray:
        box, now = {str(name): detections[name] for name, *_ in BOX}, self.stamp
        targets = table(
            TARGET, len(detections), hits=1, born_at=now, seen_at=now, moved_at=now, evident_at=now, **box
        )
        targets["state"][:, :2] = targets["birthplace"] = detections["place"]
        targets["covariance"][:, :2, :2] = detections["covariance"]
        # Someone on foot is never quick, but a vehicle may be.
        speed = FIRST_SPEED * np.clip(detections["size"][:, 0], 1.0, 3.0)
        targets["covariance"][:, 2:, 2:] = np.eye(2) * speed[:, None, None] ** 2
        return targets


@inlined
def is_vehicle(target: Record) -> bool:
    return target.solidity >= SOLID and target.size[0] > VEHICLE


@inlined
def outside(target: Record, x: float, y: float, cosine: float, sine: float) -> float:
    """How far a place is outside a target's box: negative within. The last two are of the box's yaw."""
    dx, dy = x - target.state[0], y - target.state[1]
    return max(
        abs(cosine * dx + sine * dy) - target.size[0] / 2, abs(cosine * dy - sine * dx) - target.size[1] / 2
    )


@brief
def _duplicates(targets: np.ndarray) -> np.ndarray:
    """The targets that are part of another, which then takes the older id."""
    part_of_another = np.zeros(len(targets), np.bool_)
    for i, whole in enumerate(targets):
        cosine, sine = np.cos(whole.yaw), np.sin(whole.yaw)
        for j, part in enumerate(targets):
            if i == j or part_of_another[i] or part.size[0] > whole.size[0]:
                continue
            margin = 0.4 if is_vehicle(whole) else 0.0
            within = outside(whole, part.state[0], part.state[1], cosine, sine) < margin
            difference = (whole.state[2] - part.state[2]) ** 2 + (whole.state[3] - part.state[3]) ** 2
            if within and difference < 0.3 + 4 * (whole.covariance[2, 2] + part.covariance[2, 2]):
                part_of_another[j] = True
                whole.id = min(whole.id, part.id) or max(whole.id, part.id)
    return part_of_another


@inlined
def _residual(target: Record, detection: Record) -> tuple[float, float]:
    """The squared distance in variances, and that variance."""
    ours, theirs = target.covariance, detection.covariance
    spread = (ours[0, 0] + ours[1, 1] + theirs[0, 0] + theirs[1, 1]) / 2
    squared = (detection.place[0] - target.state[0]) ** 2 + (detection.place[1] - target.state[1]) ** 2
    return squared / spread, spread


@brief
def _associate(targets: np.ndarray, detections: np.ndarray) -> np.ndarray:
    """Of the pairs that are still open, the likeliest goes first."""
    owners, costs = np.empty(len(detections), np.int64), np.full((len(detections), len(targets)), np.inf)
    for i, detection in enumerate(detections):
        owners[i] = detection.target
        for j in range(len(targets) if detection.target == NONE else 0):
            residual, spread = _residual(targets[j], detection)
            if residual < GATE**2:
                costs[i, j] = residual + 2 * np.log(spread) + GATE * (targets[j].id == 0)
    for owner in owners:
        for i in range(len(detections) if owner != NONE else 0):
            costs[i, owner] = np.inf
    while costs.size and costs.min() < np.inf:
        i, j = divmod(int(costs.argmin()), len(targets))
        owners[i], costs[i], costs[:, j] = j, np.inf, np.inf
    return owners


@inlined
def _correct(
    target: Record, slopes: tuple[float, float, float, float], value: float, variance: float
) -> None:
    """A Kalman update with one number. The farther off it is, the less it is believed."""
    cov, error, spread = target.covariance, value, 0.0
    for i in range(4):
        error -= slopes[i] * target.state[i]
        for j in range(4):
            spread += slopes[i] * cov[i, j] * slopes[j]
    spread = max(spread + variance, abs(error) * np.sqrt(spread + variance) / 2.5)
    pulls = (_pull(cov[0], slopes), _pull(cov[1], slopes), _pull(cov[2], slopes), _pull(cov[3], slopes))
    for i in range(4):
        target.state[i] += pulls[i] * error / spread
        for j in range(4):
            cov[i, j] -= pulls[i] * pulls[j] / spread


@inlined
def _pull(row: np.ndarray, slopes: tuple[float, float, float, float]) -> float:
    return row[0] * slopes[0] + row[1] * slopes[1] + row[2] * slopes[2] + row[3] * slopes[3]


@brief
def _absorb(
    targets: np.ndarray, detections: np.ndarray, owners: np.ndarray, stamp: float, clutter: float
) -> None:
    for i, detection in enumerate(detections):
        if owners[i] == NONE:
            continue
        target, (x, y), cov = targets[owners[i]], detection.place, detection.covariance
        residual, spread = _residual(target, detection)
        target.odds -= detection.moving * (residual / 2 + np.log(2 * np.pi * spread * clutter))
        lean = cov[0, 1] / cov[0, 0]  # y less this much of x is independent of x
        _correct(target, (1.0, 0.0, 0.0, 0.0), x, cov[0, 0])
        _correct(target, (-lean, 1.0, 0.0, 0.0), y - lean * x, cov[1, 1] - lean * cov[0, 1])
        for axis in range(2):
            target.state[axis] += detection.shift[axis]
            target.birthplace[axis] += detection.shift[axis]
            # A box that had to be carried to its points, and not for growing, has the wrong velocity.
            carried = (
                abs(detection.shift[axis])
                - abs(detection.size[0] - target.size[0])
                - abs(detection.size[1] - target.size[1])
            )
            target.covariance[2 + axis, 2 + axis] += (CARRIED * max(carried, 0.0)) ** 2
        for axis in range(3):
            target.size[axis] = detection.size[axis]
        target.yaw, target.bottom, target.seen_at = detection.yaw, detection.bottom, stamp
        target.solidity = detection.solidity
        if detection.moving:
            target.hits, target.evident_at = target.hits + 1, stamp
        if np.hypot(target.state[2], target.state[3]) > MOVING_SPEED:
            target.moved_at = stamp


@brief
def _absorb_doppler(
    targets: np.ndarray, owners: np.ndarray, sight: np.ndarray, radial_speeds: np.ndarray
) -> None:
    for i, owner in enumerate(owners):
        _correct(targets[owner], (0.0, 0.0, sight[i, 0], sight[i, 1]), radial_speeds[i], DOPPLER_NOISE**2)
