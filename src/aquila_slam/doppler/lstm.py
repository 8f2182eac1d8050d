"""A recurrent motion model, after Emambakhsh, Bay and Vazquez (2019): one LSTM, shared by all the targets.

It reads how each velocity has been changing, along and across the course, and predicts the next change.
"""

import json
from pathlib import Path

import numpy as np

WEIGHTS, VERSION = Path(__file__).with_name("lstm.json"), 1
CELLS = 14
# A target's memory.
OUTPUT, CELL, VELOCITY, EXPECTED = slice(0, CELLS), slice(CELLS, 2 * CELLS), slice(28, 30), slice(30, 32)
SETTLED = 4  # hits, before which a velocity changes only because it is being found
LEARNING_RATE = 1e-3


def observed(velocity: np.ndarray, before: np.ndarray, elapsed: float) -> tuple[np.ndarray, np.ndarray]:
    """The network's input, and each course as a complex number of length one."""
    now, then = (each[..., 0] + 1j * each[..., 1] for each in (velocity, before))
    course = np.exp(1j * np.angle(now))
    change = (now - then) / elapsed / course
    return np.tanh(np.stack([change.real, change.imag, np.abs(now)], axis=-1) / 3), course


class RecurrentMotion:
    def __init__(self) -> None:
        weights = json.loads(WEIGHTS.read_bytes())
        self._gates, self._bias, self._readout = (
            np.array(weights[name]) for name in ("gates", "bias", "readout")
        )

    def accelerations(self, targets: np.ndarray, elapsed: float) -> np.ndarray:
        memory, velocity = targets["memory"], targets["state"][:, 2:]
        settled = (targets["hits"] > SETTLED)[:, None]
        given, course = observed(velocity, np.where(settled, memory[:, VELOCITY], velocity), elapsed)
        # The readout goes on learning, from how far each last prediction fell short.
        shortfall = settled * (3 * given[:, :2] - memory[:, EXPECTED])
        self._readout += LEARNING_RATE * shortfall.T @ memory[:, OUTPUT] / max(settled.sum(), 1)
        admit, keep, news, show = np.split(
            np.c_[given, memory[:, OUTPUT]] @ self._gates.T + self._bias, 4, axis=1
        )
        memory[:, CELL] = _sigmoid(keep) * memory[:, CELL] + _sigmoid(admit) * np.tanh(news)
        memory[:, OUTPUT] = _sigmoid(show) * np.tanh(memory[:, CELL])
        memory[:, VELOCITY], memory[:, EXPECTED] = velocity, settled * (memory[:, OUTPUT] @ self._readout.T)
        change = (memory[:, EXPECTED] @ (1, 1j)) * course
        return np.array([change.real, change.imag]).T


def _sigmoid(value: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(value / 2)
