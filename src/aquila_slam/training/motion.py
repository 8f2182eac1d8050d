"""Train the tracker's LSTM through its Kalman filter: `python -m aquila_slam.training.motion` saves it."""

import json
from typing import NamedTuple

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor, nn

from aquila_slam.doppler.lstm import AGILITY_RANGE, CELLS, INPUTS, VERSION, WEIGHTS
from aquila_slam.doppler.tracker import FIRST_SPEED

SCANS, BATCH, STEPS = 80, 256, 500
SPELL = 25  # scans for which a manoeuvre lasts, on average


class Paths(NamedTuple):
    """By scan and mover. Places and velocities are complex."""

    period: float
    place: np.ndarray
    velocity: np.ndarray
    detected: np.ndarray  # NaN while it is hidden
    noise: np.ndarray  # m, by mover


def manoeuvres(rng: np.random.Generator, count: int, period: float = 0.1) -> Paths:
    """Walkers, cyclists and cars that go straight, turn, stop and set off, and pass behind things."""

    def held(values: np.ndarray, scans: float) -> np.ndarray:
        changes = np.where(rng.random(values.shape) < 1 / scans, np.arange(SCANS)[:, None], 0)
        return np.take_along_axis(values, np.maximum.accumulate(changes), axis=0)

    def eased(values: np.ndarray, seconds: float) -> np.ndarray:
        keep = np.exp(-period / seconds)
        return values[0] + lfilter([1 - keep], [1, -keep], values - values[0], axis=0)

    shape, pace = (SCANS, count), rng.choice([1.2, 1.2, 1.2, 4.0, 10.0], count) * rng.uniform(0.5, 1.5, count)
    wanted = held((rng.random(shape) > 0.2) * rng.uniform(0.9, 1.1, shape), 2 * SPELL)
    speed = pace * np.where(pace < 2, eased(eased(wanted, 0.2), 0.2), eased(eased(wanted, 1.0), 1.0))
    turn_rate = eased(held(rng.normal(0, 1, shape) * (rng.random(shape) < 0.3), SPELL), 0.2) / np.maximum(
        pace / 2, 1
    )
    velocity = speed * np.exp(1j * (rng.uniform(0, 7, count) + period * np.cumsum(turn_rate, axis=0)))
    place, noise = period * (np.cumsum(velocity, axis=0) - velocity / 2), rng.uniform(0.04, 0.12, count)
    errors = (
        rng.normal(0, 1, (2, *shape)) * rng.uniform(0.3, 1, count)
        + np.sin(np.arange(SCANS) * period * 9)[:, None] / 3
    )
    hidden = held(rng.random(shape) < 0.15, SPELL / 3) & (np.arange(SCANS)[:, None] > 3)
    return Paths(
        period, place, velocity, np.where(hidden, np.nan, place + noise * (errors[0] + 1j * errors[1])), noise
    )


def filter_loss(lstm: nn.LSTMCell, readout: nn.Linear, paths: Paths) -> Tensor:
    """`RecurrentMotion` and the filter again, so that gradients can flow. Both axes share one covariance."""
    true_place, true_velocity, detected = (torch.tensor(each, dtype=torch.complex64) for each in paths[1:4])
    period, noise, (least, most) = paths.period, torch.tensor(paths.noise).float() ** 2, AGILITY_RANGE
    place, velocity, correction = detected[0], torch.zeros_like(detected[0]), torch.zeros_like(detected[0])
    of_place, of_both, of_velocity = noise, 0 * noise, 0 * noise + FIRST_SPEED**2
    memory, loss = None, torch.zeros(())
    for scan in range(1, SCANS):
        course = torch.exp(1j * torch.angle(velocity.detach()))
        turned, deviation = 3 * correction / course, (2 * of_velocity).sqrt()
        given = [
            turned.real,
            turned.imag,
            velocity.abs() / 3,
            deviation,
            1.0 * (correction == 0),
            0 * noise + period,
        ]
        memory = lstm(torch.stack(given, dim=1).tanh(), memory)
        along, across, unrest = readout(memory[0]).T
        acceleration, agility = (
            torch.complex(along, across) * course,
            least * (most / least) ** unrest.sigmoid(),
        )
        place, velocity = (
            place + period * (velocity + period / 2 * acceleration),
            velocity + period * acceleration,
        )
        of_place = of_place + period * (2 * of_both + period * of_velocity) + agility * period**3 / 3
        of_both, of_velocity = (
            of_both + period * of_velocity + agility * period**2 / 2,
            of_velocity + agility * period,
        )
        # The filter's own deviations are scored too, since they set its gates.
        for error, variance in (
            (place - true_place[scan], of_place),
            (velocity - true_velocity[scan], of_velocity),
        ):
            loss = loss + (variance.log() + 4 * (1 + error.abs() ** 2 / (6 * variance)).log()).mean()
        gain, innovation = ~detected[scan].isnan() / (of_place + noise), detected[scan].nan_to_num() - place
        correction = gain * of_both * innovation
        place, velocity = place + gain * of_place * innovation, velocity + correction
        of_velocity = of_velocity - gain * of_both**2
        of_place, of_both = of_place * (1 - gain * of_place), of_both * (1 - gain * of_place)
    return loss / SCANS


def trained(steps: int = STEPS) -> dict[str, object]:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rng, lstm, readout = np.random.default_rng(0), nn.LSTMCell(INPUTS, CELLS), nn.Linear(CELLS, 3, bias=False)
    parameters = [*lstm.parameters(), *readout.parameters()]
    optimizer = torch.optim.Adam(parameters)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 0.03 * (1 - step / steps)
        optimizer.zero_grad()
        filter_loss(
            lstm, readout, manoeuvres(rng, BATCH, float(rng.choice([0.05, 0.1, 0.1, 0.1, 0.2])))
        ).backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
    weights = {
        "gates": torch.cat([lstm.weight_ih, lstm.weight_hh], dim=1),
        "bias": lstm.bias_ih + lstm.bias_hh,
        "readout": readout.weight,
    }
    return {"version": VERSION} | {
        name: each.detach().double().round(decimals=4).tolist() for name, each in weights.items()
    }


if __name__ == "__main__":
    WEIGHTS.write_text(json.dumps(trained()) + "\n")
