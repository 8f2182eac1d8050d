"""Saving from a robot, where one folder serves many runs and nobody is there to be asked."""

import math
from collections.abc import Mapping
from pathlib import Path

from aquila_slam.core.settings import Settings
from aquila_slam.outputs.folder import destination, replacing
from aquila_slam.outputs.results import RESULT_FILES, Results, write_results

SAME_SPAN = 1.0  # s


class MapKeeper:
    """The latest map is in `folder`. One that it displaces, and did not grow from, moves to `earlier/`."""

    def __init__(self, settings: Settings) -> None:
        self.folder = Path(settings.output_dir).expanduser().absolute()
        self._saved_span = (math.inf, -math.inf)

    def has(self, results: Results) -> bool:
        """True for an empty map, and for another lap of a bag that loops."""
        stamps, (start, end) = results.logbook.stamps, self._saved_span
        return not stamps or (start - SAME_SPAN < stamps[0] and stamps[-1] <= end)

    def save(self, results: Results, inputs: Mapping[str, str]) -> Path:
        """Returns where it went."""
        stamps, (start, end) = results.logbook.stamps, self._saved_span
        grown = len(stamps) > 0 and stamps[0] == start and stamps[-1] >= end
        with replacing(self.folder, RESULT_FILES, keep_earlier=lambda: not grown) as staging:
            summary = write_results(results, staging, inputs)
        if (folder := destination(self.folder, summary)) == self.folder:
            self._saved_span = (stamps[0], stamps[-1])
        return folder
