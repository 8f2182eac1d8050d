"""What a track has shown of whether it moves: how it looks, what the radar reads, and where it has got to."""

import numpy as np

from aquila_slam.core.belief import PLAIN, PRIOR
from aquila_slam.perception.anchors import TALLEST_PERSON

MOVING_SPEED, WALKING_SPEED = 0.3, 1.2  # m/s
# Of a scan's odds, what only repeats the scan before: the two share their earlier views. It is more for a
# sliver, as where one ring meets a rail or one column meets a wall, since that travels though nothing moves.
ECHO, SLIVERS_ECHO = 0.8, 3.0
ONE_RING = 0.2  # m of height
SOMEWHERE = 1.0  # m, which is farther than anything sways
LAPSE = 0.5  # the most that one scan takes from a confirmed track
FLICKER, FLICKER_BY_SIZE = 0.06, 0.05  # m by which the box of what stands still wanders, and for each m of it
DISPLACEMENT, DOPPLER = 3.0, 1.0  # the most that each adds. The network has heard the radar too.


def belief_of(tracks: np.ndarray) -> np.ndarray:
    return PRIOR + tracks["odds"] + tracks["doppler"] + _displacement_odds(tracks)


def is_paused(tracks: np.ndarray) -> np.ndarray:
    return (tracks["id"] > 0) & (tracks["moved_at"] < tracks["seen_at"])


def has_stood(tracks: np.ndarray, stamp: float) -> np.ndarray:
    """Which suspects have gone nowhere, and are not believed in or no longer look as if they moved."""
    is_over = (tracks["belief"] < PRIOR) | (tracks["seen_at"] < stamp)
    return (tracks["id"] == 0) & is_over & (_displacement_odds(tracks) < -DISPLACEMENT)


def add_odds(tracks: np.ndarray, which: np.ndarray, odds: np.ndarray) -> None:
    """A mover who has paused is expected to look static, so that is no evidence.

    It must have gone its own length: a box that spreads over a parked car moves too, but not so far.
    """
    has_left = tracks["farthest"] > np.maximum(SOMEWHERE, tracks["size"][:, 0])
    least = np.select([is_paused(tracks) & has_left, tracks["id"] > 0], [0.0, -LAPSE], -PLAIN)[which]
    change = np.maximum(
        odds - np.where(_is_sliver(tracks[which]), SLIVERS_ECHO, ECHO) * (tracks["hits"][which] > 1), least
    )
    tracks["odds"][which] = np.clip(tracks["odds"][which] + change, -PLAIN, PLAIN)


def add_doppler_odds(tracks: np.ndarray, which: np.ndarray, moves: np.ndarray) -> None:
    """For each return that lies on a track. One that reads static may be on something that crosses."""
    tracks["doppler"][which] += (DOPPLER * moves - tracks["doppler"][which]) / 2


def _displacement_odds(tracks: np.ndarray) -> np.ndarray:
    """The likelihood of its distance from where it was first seen: if it walks, over if it stands."""
    standing = (FLICKER + FLICKER_BY_SIZE * tracks["size"][:, 0]) ** 2
    walking = standing + (WALKING_SPEED * (tracks["seen_at"] - tracks["born_at"])) ** 2
    odds = tracks["farthest"] ** 2 * (1 / standing - 1 / walking) / 2 - np.log(walking / standing)
    return np.minimum(odds, DISPLACEMENT * ~_is_sliver(tracks))


def _is_sliver(tracks: np.ndarray) -> np.ndarray:
    length, _, height = tracks["size"].T
    return (height < ONE_RING) | ((height > TALLEST_PERSON) & (length < height / 2))
