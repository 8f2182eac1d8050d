"""The odometry by itself, for those who want no labels and no map."""

from aquila_slam.core.logbook import Logbook
from aquila_slam.core.records import Estimate, Message, Rig, Support
from aquila_slam.core.settings import Settings
from aquila_slam.estimation.odometry import Odometry
from aquila_slam.sync.frames import frames
from aquila_slam.sync.stage import Synchronizer


class LidarOdometry:
    """The pipeline's estimator, with no labels and no tracks to tell it what moves."""

    def __init__(self, rig: Rig | None = None, settings: Settings | None = None) -> None:
        settings = settings or Settings()
        self._synchronizer, self._odometry = Synchronizer(settings, rig or Rig()), Odometry(settings)
        self._logbook = Logbook()

    def feed(self, message: Message) -> Estimate | None:
        """Take the next message. A LiDAR scan gives its pose and twist, unless it is unusable or lost."""
        for _, synced in frames([message], self._synchronizer, self._logbook):
            if synced:
                frame = self._odometry.register(synced).frame
                self._odometry.insert()
                self._synchronizer.learn(frame)
                return None if frame.estimate.support == Support.LOST else frame.estimate
        return None
