"""The tree of fixed transforms in a recording."""

import numpy as np

from aquila_slam.core import se3


class StaticFrames:
    """Frame names match with or without the leading slash of ROS 1."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, np.ndarray]] = {}

    def add(self, parent: str, child: str, T_parent_child: np.ndarray) -> None:
        if np.isfinite(T_parent_child).all():
            self._parents[child.lstrip("/")] = (parent.lstrip("/"), T_parent_child)

    def names(self) -> set[str]:
        return {*self._parents, *(parent for parent, _ in self._parents.values())}

    def lookup(self, target: str, source: str) -> np.ndarray | None:
        """T_target_source, if the two are connected."""
        (target_root, T_root_target), (source_root, T_root_source) = map(self._from_root, (target, source))
        return se3.between(T_root_target, T_root_source) if target_root == source_root else None

    def _from_root(self, frame: str) -> tuple[str, np.ndarray]:
        frame, pose = frame.lstrip("/"), np.eye(4)
        unvisited = dict(self._parents)  # a loop in the tree must not hang us
        while frame in unvisited:
            frame, T_parent_frame = unvisited.pop(frame)
            pose = T_parent_frame @ pose
        return frame, pose
