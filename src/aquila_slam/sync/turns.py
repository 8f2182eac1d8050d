"""Messages of half a turn or less, as a dual-return VLP-16 sends them, made up to whole turns."""

from collections import deque

import numpy as np

from aquila_slam.core.range_image import COLUMNS, locate
from aquila_slam.core.records import Sweep

SECTORS = 36
MOST_PARTS, LONGEST_TURN = 4, 0.25  # s
NEW = 0.6  # share of an earlier message's sectors that the later ones lack. A cropped view repeats itself.


class Turns:
    def __init__(self) -> None:
        self._parts: deque[tuple[float, Sweep, np.ndarray]] = deque(maxlen=MOST_PARTS)

    def completed(self, sweep: Sweep, stamp: float) -> tuple[Sweep, float]:
        """The sweep, after any earlier points that it needs, and the middle of them all."""
        seen = np.bincount(locate(sweep.xyz[::23].copy())[0] * SECTORS // COLUMNS, minlength=SECTORS) > 0
        self._parts.appendleft((stamp, sweep, seen))
        parts = [sweep]
        for then, earlier, sectors in list(self._parts)[1:]:
            adds_to_view = (sectors & ~seen).sum() >= max(NEW * sectors.sum(), SECTORS / 6)
            if not (0 < stamp - then < LONGEST_TURN and adds_to_view):
                break
            parts.insert(0, earlier._replace(time=earlier.time + np.float32(then - stamp)))
            seen = seen | sectors
        if len(parts) == 1:
            return sweep, stamp
        whole = Sweep(*map(np.concatenate, zip(*parts, strict=True)))
        middle = (whole.time.min() + whole.time.max()) / 2
        return whole._replace(time=whole.time - middle), stamp + float(middle)
