"""The odometry by itself, for those who want no labels and no map."""

from aquila_slam.core.range_image import range_image
from aquila_slam.core.records import Estimate, Message, Rig, Scan
from aquila_slam.core.settings import Settings
from aquila_slam.odometry.features import extract_features
from aquila_slam.segmentation.alignment import QuickAlignment
from aquila_slam.segmentation.first_ground import first_ground
from aquila_slam.sync.stage import Synchronizer, UnusableScan


class LidarOdometry:
    """One registration for each scan, on all of its points. In traffic, `Pipeline` is the surer."""

    def __init__(self, rig: Rig | None = None, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        self._synchronizer = Synchronizer(self._settings, rig or Rig())
        self._alignment: QuickAlignment | None = None

    def feed(self, message: Message) -> Estimate | None:
        """Take the next message. A usable LiDAR scan gives its pose and twist."""
        if not isinstance(message, Scan):
            self._synchronizer.add(message)
            return None
        try:
            scan = self._synchronizer.process(message)
        except UnusableScan:
            return None
        image, latest = range_image(scan.sweep), self._alignment and self._alignment.latest
        if not (self._alignment and latest and scan.stamp > latest.stamp):
            mount, _ = first_ground(image, scan.T_base_lidar)
            self._alignment = QuickAlignment(self._settings, mount, scan.times_inferred)
            self._up = mount[2, :3].copy()
        features = extract_features(image, self._up)
        estimate = self._alignment.align(features, scan)
        self._alignment.insert(features)
        self._synchronizer.learn(estimate)
        return estimate
