"""Train the tracker's LSTM on simulated movers: `python -m aquila_slam.training.motion` saves it."""

import json

import numpy as np
import torch
from torch import nn

from aquila_slam.core.tables import table
from aquila_slam.doppler.lstm import CELLS, SETTLED, VERSION, WEIGHTS, observed
from aquila_slam.doppler.tracker import DETECTION, Tracker
from aquila_slam.simulation.scenes import SCENES
from aquila_slam.training.examples import FIRST_SEED

PERIOD, SCANS = 0.1, 200
NOISE = 0.06  # m
HORIZON = 4  # scans, over which a prediction should hold
WORLDS, STEPS = 9, 400


def lessons(world: int) -> tuple[np.ndarray, np.ndarray]:
    """By scan and mover: the network's input, and the acceleration that would have been right."""
    rng = np.random.default_rng(FIRST_SEED + world)
    scene, tracker, velocities = SCENES[("crowd", "office", "convoy")[world % 3]](rng), Tracker(np.inf), []
    truths = [
        scene.movers_at(time) for time in np.linspace(0, min(SCANS * PERIOD, scene.route.duration), SCANS)
    ]
    for scan, truth in enumerate(truths):
        place, covariance = rng.normal(truth["place"], NOISE), NOISE**2 * np.eye(2)
        tracker.predict(scan * PERIOD)
        tracker.update(
            table(
                DETECTION,
                len(truth),
                place=place,
                covariance=covariance,
                target=truth["id"] - 1 if scan else -1,
                moving=True,
            )
        )
        velocities.append(tracker.targets["state"][:, 2:].copy())
    filtered = np.array(velocities[SETTLED:])
    true = np.array([truth["velocity"] for truth in truths[SETTLED:]])
    given, course = observed(filtered[1:-HORIZON], filtered[: -HORIZON - 1], PERIOD)
    wanted = (true[1 + HORIZON :] - filtered[1:-HORIZON]) @ (1, 1j) / (HORIZON * PERIOD) / course
    return given, np.stack([wanted.real, wanted.imag], axis=-1)


def trained() -> dict[str, object]:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    given, wanted = (
        torch.tensor(np.concatenate(each, axis=1)).float()
        for each in zip(*map(lessons, range(WORLDS)), strict=True)
    )
    lstm, readout = nn.LSTM(given.shape[2], CELLS), nn.Linear(CELLS, 2, bias=False)
    optimizer = torch.optim.Adam([*lstm.parameters(), *readout.parameters()], 1e-2)
    for _ in range(STEPS):
        start = int(torch.randint(len(given) - 40, ()))
        optimizer.zero_grad()
        nn.functional.huber_loss(
            readout(lstm(given[start : start + 40])[0]), wanted[start : start + 40]
        ).backward()
        optimizer.step()
    inputs, recurrent, bias, other_bias = lstm.parameters()
    weights = {
        "gates": torch.cat([inputs, recurrent], dim=1),
        "bias": bias + other_bias,
        "readout": readout.weight,
    }
    return {"version": VERSION} | {
        name: each.detach().double().round(decimals=4).tolist() for name, each in weights.items()
    }


if __name__ == "__main__":
    WEIGHTS.write_text(json.dumps(trained()) + "\n")
