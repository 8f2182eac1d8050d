"""One scan's static features, and how well they lie on a submap's."""

from typing import NamedTuple

import numpy as np

from aquila_slam.core import se3
from aquila_slam.core.frame import Frame
from aquila_slam.core.motion import Motion
from aquila_slam.core.voxels import number_voxels
from aquila_slam.estimation.factors.lidar import Threshold
from aquila_slam.estimation.registration import Prior, register
from aquila_slam.mapping.submap import Submap
from aquila_slam.perception.features import is_upright

LANDMARK_RANGE = 35.0  # m
NEAR = (0.1, 0.005)  # m and rad of correspondence threshold, for a pose that is being followed
MATCHED = 0.1  # robust weight, above which a feature lies on the map
FEWEST = 30  # upright features, without which nothing is proven
REGION, FAR = 2.0, 25.0  # m
# The odometry has found the motion within the scan. The pose has just enough drag to stay put if let go.
KNOWN_TWIST = np.diag(np.repeat([25.0, 1e9], [6, 9]))


class RegistrationResult(NamedTuple):
    T_submap_lidar: np.ndarray
    fit: float  # the share of the upright things in view that the submap has
    pinned: bool  # in every direction


class Keyframe(NamedTuple):
    features: np.ndarray
    motion: Motion  # in the odometry frame
    mount: np.ndarray  # T_robot_lidar

    @staticmethod
    def of(frame: Frame) -> "Keyframe":
        features = frame.features
        near = np.einsum("ij,ij->i", features["point"], features["point"]) < LANDMARK_RANGE**2
        static = features.compress(near & frame.static[features["index"]])
        static["is_anchor"], static["is_tracked"], static["sways"] = True, False, False
        return Keyframe(static, frame.estimate.motion, frame.mount)

    @property
    def T_odom_robot(self) -> np.ndarray:
        return self.motion.pose @ se3.between(self.mount, np.eye(4))

    def registered_to(
        self, submap: Submap, T_submap_lidar: np.ndarray, threshold: Threshold = NEAR
    ) -> RegistrationResult:
        guess = self.motion._replace(pose=T_submap_lidar)
        found = register(submap.landmarks.patches, self.features, guess, Prior(guess, KNOWN_TWIST), threshold)
        weights = self._coverage_weights()
        fit = float(weights @ (found.inliers > MATCHED)) if np.count_nonzero(weights) >= FEWEST else 0.0
        return RegistrationResult(found.motion.pose, fit, len(found.degenerate) == 0)

    def _coverage_weights(self) -> np.ndarray:
        """A say for each region with something upright in it, and more for far ones."""
        points, upright = self.features["point"], is_upright(self.features, self.mount[2, :3])
        regions = number_voxels(points, REGION)
        sharing = np.maximum(np.bincount(regions, upright)[regions], 1)
        weights = upright * np.minimum(np.linalg.norm(points, axis=1), FAR) / sharing
        return weights / max(weights.sum(), 1e-9)
