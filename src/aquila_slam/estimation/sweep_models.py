"""The ways in which a cloud with no point times may have been swept. Each is tried as a hypothesis."""

import math
from typing import NamedTuple

from aquila_slam.core.motion import Timing

USUAL_TURN, SLOWEST_TURN = 0.1, 0.2  # s


class SweepModel(NamedTuple):
    longest: float  # s. Where scans have been left out, a sweep is shorter than the time between them.
    from_behind: bool = False  # it began opposite the first point, and ran against their order, as in KITTI

    def timing(self, span: float) -> Timing:
        """For times that were inferred from the order of the points, and spread over `span`."""
        duration = min(span, self.longest)
        return (-duration / span, duration / 2) if self.from_behind else (duration / span, 0.0)


AS_STATED = SweepModel(math.inf)
IN_ORDER, AT_ONCE = SweepModel(USUAL_TURN), SweepModel(0.0)


def likeliest_model(times_inferred: bool, has_rings: bool) -> SweepModel:
    """Only a spinning LiDAR's azimuth tells the time, so only IN_ORDER has rivals."""
    return AS_STATED if not times_inferred else IN_ORDER if has_rings else AT_ONCE


def plausible_models(span: float) -> list[SweepModel]:
    slow = [SweepModel(SLOWEST_TURN)] if span > (USUAL_TURN + SLOWEST_TURN) / 2 else []
    return [IN_ORDER, AT_ONCE, SweepModel(USUAL_TURN, from_behind=True), *slow]
