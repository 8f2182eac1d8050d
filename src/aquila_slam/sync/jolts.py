"""The part of the twist that is too quick for the LiDAR's poses to show, as an IMU feels it.

On rough ground it is as large as a radar's noise, and tells the radar's delay far better than a stop does.
"""

import numpy as np

STEP = 0.005  # s


def jolts(samples: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Stamps, and what smoothing over `width` seconds would take from the twist at each."""
    half = round(4 * width / STEP)
    if len(samples) < 2 or np.ptp(samples["stamp"]) < 4 * half * STEP:
        return np.zeros(1), np.zeros((1, 6))
    stamps = np.arange(samples["stamp"][0], samples["stamp"][-1], STEP)
    turn_rate, force = (
        np.column_stack([np.interp(stamps, samples["stamp"], axis) for axis in samples[name].T])
        for name in ("turn_rate", "force")
    )
    # Gravity adds a steady ramp to this velocity, which the smoothing keeps and so takes out.
    velocity = (np.cumsum(force, axis=0) - force / 2) * STEP - np.cross(turn_rate, samples["origin"][-1])
    twists, weights = (
        np.c_[velocity, turn_rate],
        np.exp(-((np.arange(-half, half + 1) * STEP / width) ** 2) / 2),
    )
    smooth = np.column_stack([np.convolve(each, weights / weights.sum(), "valid") for each in twists.T])
    return stamps[half:-half], twists[half:-half] - smooth
