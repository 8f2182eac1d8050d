"""Each track's filter over place and velocity."""

import numpy as np

from aquila_slam.core.jit import Record, brief, inlined

DOPPLER_NOISE = 0.15  # m/s
CARRIED = 7.0  # m/s of added deviation, for each metre by which a box is carried
OUTLIER = 2.5  # standard deviations


def predict(tracks: np.ndarray, elapsed: float, acceleration: np.ndarray, agility: np.ndarray) -> None:
    """`agility` is the power of the white noise in each one's acceleration, in m^2/s^3."""
    step = np.eye(4) + elapsed * np.eye(4, k=2)
    noise = np.diag(np.repeat([elapsed**3 / 3, elapsed], 2)) + elapsed**2 / 2 * (
        np.eye(4, k=2) + np.eye(4, k=-2)
    )
    tracks["state"] = tracks["state"] @ step.T + np.hstack(
        [elapsed**2 / 2 * acceleration, elapsed * acceleration]
    )
    tracks["covariance"] = step @ tracks["covariance"] @ step.T + agility[:, None, None] * noise


@brief
def update(tracks: np.ndarray, which: np.ndarray, detections: np.ndarray) -> None:
    for i, detection in enumerate(detections):
        track, (x, y), covariance = tracks[which[i]], detection.place, detection.covariance
        time = detection.time
        lean = covariance[0, 1] / covariance[0, 0]  # y less this much of x is independent of x
        _correct(track, (1.0, 0.0, time, 0.0), x, covariance[0, 0])
        _correct(
            track, (-lean, 1.0, -lean * time, time), y - lean * x, covariance[1, 1] - lean * covariance[0, 1]
        )
        growth = abs(detection.size[0] - track.size[0]) + abs(detection.size[1] - track.size[1])
        for axis in range(2):
            track.state[axis] += detection.shift[axis]
            track.birthplace[axis] += detection.shift[axis]
            # A box that had to be carried to its points, and not for growing, has the wrong velocity.
            track.covariance[2 + axis, 2 + axis] += (
                CARRIED * max(abs(detection.shift[axis]) - growth, 0.0)
            ) ** 2


@brief
def update_by_doppler(
    tracks: np.ndarray, which: np.ndarray, sight: np.ndarray, radial_speeds: np.ndarray
) -> None:
    for i, index in enumerate(which):
        _correct(tracks[index], (0.0, 0.0, sight[i, 0], sight[i, 1]), radial_speeds[i], DOPPLER_NOISE**2)


@inlined
def _correct(
    track: Record, jacobian: tuple[float, float, float, float], value: float, variance: float
) -> None:
    """With one number. The farther off it is, the less it is believed."""
    covariance, innovation, spread = track.covariance, value - _dot(track.state, jacobian), variance
    gains = (
        _dot(covariance[0], jacobian),
        _dot(covariance[1], jacobian),
        _dot(covariance[2], jacobian),
        _dot(covariance[3], jacobian),
    )
    for i in range(4):
        spread += jacobian[i] * gains[i]
    spread = max(spread, abs(innovation) * np.sqrt(spread) / OUTLIER)
    for i in range(4):
        track.state[i] += gains[i] * innovation / spread
        for j in range(4):
            covariance[i, j] -= gains[i] * gains[j] / spread


@inlined
def _dot(row: np.ndarray, jacobian: tuple[float, float, float, float]) -> float:
    return row[0] * jacobian[0] + row[1] * jacobian[1] + row[2] * jacobian[2] + row[3] * jacobian[3]
