"""A recurrent motion model, after Emambakhsh, Bay and Vazquez (2019): one LSTM, shared by all the tracks.

It reads how each velocity has had to be corrected, along and across the course. It predicts the next
acceleration, which carries a turn or a stop on through an occlusion, and how far that may be wrong.
"""

import json
from pathlib import Path

import numpy as np
from scipy.special import expit

WEIGHTS, VERSION = Path(__file__).with_name("lstm.json"), 2
CELLS, INPUTS = 16, 6
# A track's memory.
OUTPUT, CELL, PREDICTED = slice(0, CELLS), slice(CELLS, 2 * CELLS), slice(2 * CELLS, 2 * CELLS + 2)
AGILITY_RANGE = (0.05, 4.0)  # m^2/s^3
LEARNING_RATE = 1e-4


class RecurrentMotion:
    def __init__(self) -> None:
        weights = json.loads(WEIGHTS.read_bytes())
        self._gates, self._bias, self._readout = (
            np.array(weights[name]) for name in ("gates", "bias", "readout")
        )

    def expected(self, tracks: np.ndarray, elapsed: float) -> tuple[np.ndarray, np.ndarray]:
        memory, velocity = tracks["memory"], tracks["state"][:, 2:]
        course = np.exp(1j * np.arctan2(velocity[:, 1], velocity[:, 0]))
        correction = (velocity - memory[:, PREDICTED]) @ (1, 1j) / course
        deviation = np.sqrt(tracks["covariance"][:, 2, 2] + tracks["covariance"][:, 3, 3])
        given = np.tanh(
            np.c_[
                3 * correction.real,
                3 * correction.imag,
                np.hypot(*velocity.T) / 3,
                deviation,
                np.abs(correction) < 1e-9,
                np.full(len(tracks), elapsed),
            ]
        )
        # The readout goes on learning, from how far each last prediction fell short.
        self._readout[:2] += LEARNING_RATE * given[:, :2].T @ memory[:, OUTPUT] / max(len(tracks), 1)
        admit, keep, news, show = np.split(
            np.c_[given, memory[:, OUTPUT]] @ self._gates.T + self._bias, 4, axis=1
        )
        memory[:, CELL] = expit(keep) * memory[:, CELL] + expit(admit) * np.tanh(news)
        memory[:, OUTPUT] = expit(show) * np.tanh(memory[:, CELL])
        along, across, unrest = self._readout @ memory[:, OUTPUT].T
        change = (along + 1j * across) * course
        acceleration = np.c_[change.real, change.imag]
        memory[:, PREDICTED] = velocity + elapsed * acceleration
        least, most = AGILITY_RANGE
        return acceleration, least * (most / least) ** expit(unrest)
