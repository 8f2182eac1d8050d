"""What each scan's pose rested on, and the verdict that this adds up to."""

import copy
from array import array
from collections.abc import Sequence
from itertools import groupby

from aquila_slam.core.quality import Quality
from aquila_slam.core.records import Support

CAUSES = {
    Support.GUESSED: "the pose was guessed: nothing that cannot move held it in one direction",
    Support.LOST: "the robot was lost, and has no poses",
}


class SupportLog:
    """For every scan that reached the mapper, whether it has a pose or not."""

    def __init__(self) -> None:
        self._stamps, self._supports = array("d"), array("b")

    def __copy__(self) -> "SupportLog":
        return copy.deepcopy(self)

    def add(self, stamp: float, support: Support) -> None:
        self._stamps.append(stamp)
        self._supports.append(support)

    def revise(self, stamp: float, support: Support) -> None:
        self._supports[latest_index(self._stamps, stamp)] = support

    def count(self, support: Support) -> int:
        return self._supports.tobytes().count(support)

    def quality(self, unmerged: bool = False) -> Quality:
        """The wait for a first pose in a saved map is no fault, unless it takes most of the run."""
        if 2 * self.count(Support.HELD) < len(self._supports):
            return Quality.FAILED
        placed = self._supports.tobytes().lstrip(bytes([Support.LOST]))
        return Quality.DEGRADED if unmerged or placed.count(Support.HELD) < len(placed) else Quality.GOOD

    def problems(self) -> list[str]:
        """Each stretch that was not held, with its times."""
        if self.quality() == Quality.GOOD:
            return []
        lines, start = [], 0
        for support, run in groupby(self._supports):
            end = start + len(list(run))
            if support != Support.HELD:
                first, last = (self.seconds_in(self._stamps[index]) for index in (start, end - 1))
                lines.append(f"From {first:.1f} s to {last:.1f} s, {CAUSES[Support(support)]}.")
            start = end
        return lines

    def seconds_in(self, stamp: float) -> float:
        return stamp - self._stamps[0]


def latest_index(stamps: Sequence[float], stamp: float) -> int:
    """Of a recent scan. After a jump in time, an older one may have the same stamp."""
    return next(index for index in reversed(range(len(stamps))) if stamps[index] == stamp)
