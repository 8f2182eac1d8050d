"""Calibrate the radar from ordinary driving, and notice when it stops agreeing with the LiDAR."""

from collections import deque
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from aquila_slam.core import se3
from aquila_slam.core.calibration import BY_EYE, Calibration, Unknown
from aquila_slam.core.frame import Frame
from aquila_slam.core.records import IMU_SAMPLE, Estimate, Support
from aquila_slam.sync.delay_search import delay_by_jolts
from aquila_slam.sync.jolts import STEP
from aquila_slam.sync.mount_fit import (
    LEAST_SPEED,
    Echoes,
    Information,
    Path,
    Terms,
    shifted,
    terms_of,
)
from aquila_slam.sync.returns import REPORTED, lines_of_sight
from aquila_slam.sync.signs import Ballot, supported_either_way

PERIOD = 10  # scans between fits
LAG = 1.0  # s. A fit uses only poses this old, so a live one, which never waits for them, is the same.
WINDOW = 12.0  # s of returns that are weighed afresh in each fit. Older ones are summed up.
ROUNDS = 3
IN_STEP = 0.01  # s of deviation in the delay, under which one jolt will not be taken for another
MOST_RETURNS = 40  # of each scan
REVEALED = 0.4  # of the deviation by eye, under which a value counts as estimated
FLOOR = np.array([0.005, 0.005, np.radians(0.04), 0.0003])  # errors of the model, which no driving removes
LIDAR_ALONE = 0.02  # m of deviation, above which a pose may lean on the radar, and would confirm it
STANDSTILL_WEIGHT = 0.1  # of a vote: the same few targets come again and again
SET_ASIDE, TAKEN_BACK = 0.12, 0.25  # shares of a radar's returns that read as static
ENOUGH = 60  # returns
ASTRAY = 5.0  # deviations by eye, beyond which a fit has followed something else
KNOCKED = 6  # judgements against it, running. A few are only a crowd in the way.


class Calibrator:
    def __init__(self, given: Calibration) -> None:
        self.calibration = self._given = given
        self._ballots = [Ballot(sign) for sign in given.signs]
        self._returns = np.empty(0, REPORTED)
        self._unplaced: dict[float, np.ndarray] = {}  # returns, by their scan's stamp
        self._placed: deque[np.ndarray] = deque()
        self._felt: deque[np.ndarray] = deque(maxlen=1000)  # IMU samples, scan by scan
        self._steps: deque[tuple[float, np.ndarray, bool]] = deque(maxlen=1000)
        self._last: Estimate | None = None
        self._scans, self._judged_until, self._disagreements = 0, -np.inf, 0
        self._adopted = np.zeros(len(Unknown))
        self._change: np.ndarray
        self._covariance: np.ndarray
        self._forget()

    def learn(self, frame: Frame) -> None:
        """From a scan that it has been given, now that this has a pose."""
        rows, estimate = self._unplaced.pop(frame.stamp, None), frame.estimate
        if rows is not None:
            rows["on_anchor"] = frame.on_anchor
            rows = rows[rows["range"] > 0]
            self._placed.append(rows[:: len(rows) // MOST_RETURNS + 1])
        last, self._last = self._last, estimate
        if last and frame.trusts_imu:
            self._felt.append(
                frame.imu[(frame.imu["stamp"] > last.stamp) & (frame.imu["stamp"] <= frame.stamp)]
            )
        if last and estimate.knows_twist and estimate.stamp > last.stamp:
            elapsed = estimate.stamp - last.stamp
            twist = se3.log(se3.between(last.motion.pose, estimate.motion.pose)) / elapsed
            held = estimate.support == last.support == Support.HELD and estimate.lidar_deviation < LIDAR_ALONE
            self._steps.append(
                (last.stamp + elapsed / 2, twist, held and elapsed < 0.3 and not frame.revised)
            )

    def add_scan(self, rows: np.ndarray, xyz: np.ndarray, stamp: float) -> None:
        """A sweep's points, and the returns that came with it."""
        self._unplaced[stamp] = rows
        for forgotten in list(self._unplaced)[:-PERIOD]:
            self._unplaced.pop(forgotten, None)
        rows = rows[rows["range"] > 0]
        if len(rows) and (not self._ballots[0].sign or self._scans % PERIOD == 0):
            driving = np.median(np.abs(rows["range_rate"])) > LEAST_SPEED
            as_reported, when_reversed = supported_either_way(rows, xyz[::3], self.calibration, stamp)
            self._ballots[0].add(as_reported, when_reversed, 1.0 if driving else STANDSTILL_WEIGHT)
            self._adopt_signs()
        self._scans += 1
        if self._scans % PERIOD == 0:
            self.fit(until=stamp - LAG)

    def fit(self, until: float) -> None:
        steps = [step for step in self._steps.copy() if until - 2 * WINDOW < step[0] < until]
        while self._placed and (
            not len(self._placed[0]) or self._placed[0]["stamp"][0] - self.calibration.delay < until
        ):
            self._returns = np.concatenate([self._returns, self._placed.popleft()], dtype=REPORTED)
        rows, old = self._returns, self._returns["stamp"] - self.calibration.delay < until - WINDOW
        self._returns = rows[~old]
        if len(steps) < 2:
            return
        stamps, twists, sound = map(np.array, zip(*steps, strict=True))
        felt = np.concatenate([np.empty(0, IMU_SAMPLE), *self._felt.copy()], dtype=IMU_SAMPLE)
        felt = felt[(felt["stamp"] > stamps[0]) & (felt["stamp"] < until)]
        path = Path.through(stamps, twists, sound, felt)
        covered = path.covers(rows["stamp"] - self.calibration.delay)
        self._judge(rows[covered & (rows["stamp"] > self._judged_until)], path)
        if self._disagreements >= KNOCKED:  # what was learnt no longer holds, but is the best guess
            self._restart(Information.prior(BY_EYE, self._adopted))
            self._disagreements = 0
        self._summed = self._with(rows[covered & old], path)
        if len(felt):
            self._fall_in_step(rows[covered & ~old], path)
        unsettled = self._covariance[Unknown.YAW, Unknown.YAW] > (4 * FLOOR[Unknown.YAW]) ** 2
        for _ in range(ROUNDS if unsettled else 1):
            self._change, self._covariance = self._with(rows[covered & ~old], path).solve()
        if (np.abs(self._change) > ASTRAY * BY_EYE).any():
            self._forget()
        if self.calibration.trusted:
            self._adopt_fit()

    def _forget(self) -> None:
        # A stored calibration is doubted a little more than it was, since mounts creep.
        self._restart(
            Information.prior(np.minimum(3 * self._given.deviations, BY_EYE), np.zeros(len(Unknown)))
        )

    def _restart(self, prior: Information) -> None:
        self._summed, (self._change, self._covariance), self._in_step = prior, prior.solve(), False

    def _fall_in_step(self, rows: np.ndarray, path: Path) -> None:
        """Until the returns that were summed up leave no doubt, the window is asked afresh each time."""
        change, covariance = self._summed.solve()
        delay, deviation = self._given.delay + change[Unknown.DELAY], np.sqrt(covariance[-1, -1])
        if deviation > STEP:
            delay, deviation = delay_by_jolts(self._echoes(rows), path, self._mount, delay, deviation)
            if deviation < IN_STEP:
                self._change = np.append(self._change[:-1], delay - self._given.delay)
                self._covariance = block_diag(self._covariance[:-1, :-1], deviation**2)
        self._in_step = deviation < IN_STEP

    @property
    def _mount(self) -> np.ndarray:
        return shifted(self._given.T_lidar_radar, self._change)

    def _echoes(self, rows: np.ndarray) -> Echoes:
        azimuth_factor, doppler_factor = self.calibration.factors
        sight = lines_of_sight(rows, azimuth_factor)
        return Echoes(rows["stamp"], sight, doppler_factor * rows["range_rate"], rows["on_anchor"] > 0)

    def _terms(self, rows: np.ndarray, path: Path) -> Terms:
        delay = self._given.delay + self._change[Unknown.DELAY]
        return terms_of(self._echoes(rows), path, self._mount, delay, self._in_step)

    def _with(self, rows: np.ndarray, path: Path) -> Information:
        return self._summed.plus(self._terms(rows, path), rows["stamp"], self._change, self._covariance)

    def _judge(self, rows: np.ndarray, path: Path) -> None:
        """Traffic that keeps pace says nothing either way, and nor does a standstill."""
        terms = self._terms(rows, path)
        telling = (np.abs(terms.predicted) > 2 * LEAST_SPEED) & (np.abs(rows["range_rate"]) > LEAST_SPEED)
        if telling.sum() < (ENOUGH if self._ballots[1].sign else ENOUGH / 3):
            return
        self._judged_until = rows["stamp"].max()
        tolerance = 1.5 * np.sqrt(
            terms.noise + ((terms.jacobian @ self._covariance) * terms.jacobian).sum(axis=1)
        )
        static = [
            (np.abs(sign * rows["range_rate"] - terms.predicted) < tolerance)[telling] for sign in (1, -1)
        ]
        self._ballots[1].add(static[0], static[1])
        self._adopt_signs()
        share = static[int(self.calibration.factors[1] < 0)].mean()
        trusted = share > (SET_ASIDE if self.calibration.trusted else TAKEN_BACK)
        self.calibration = replace(self.calibration, trusted=bool(trusted))
        self._disagreements = 0 if trusted else self._disagreements + 1

    def _adopt_signs(self) -> None:
        before = self.calibration.factors
        self.calibration = replace(
            self.calibration, signs=np.array([ballot.sign for ballot in self._ballots])
        )
        if (self.calibration.factors != before).any():
            self._forget()

    def _adopt_fit(self) -> None:
        """What the drive has not revealed stays as given."""
        given, deviations = self._given, np.sqrt(self._covariance.diagonal() + FLOOR**2)
        deviations[:2] = deviations[:2].max()  # the LiDAR's x and y need not be the radar's
        revealed = deviations < np.minimum(REVEALED * BY_EYE, 2 * given.deviations)
        change = self._adopted = self._change * revealed
        self.calibration = replace(
            self.calibration,
            T_lidar_radar=shifted(given.T_lidar_radar, change),
            delay=given.delay + change[Unknown.DELAY],
            deviations=np.where(revealed, deviations, given.deviations),
            learnt=given.learnt + change,
            estimated=revealed | given.estimated,
        )
