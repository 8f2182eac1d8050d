"""The tree of fixed transforms in a recording."""

from collections.abc import Iterator

import numpy as np

from aquila_slam.core import se3

FARTHEST = 1e7  # m


class StaticFrames:
    """Frame names match with or without the leading slash of ROS 1."""

    def __init__(self) -> None:
        self._parents: dict[str, tuple[str, np.ndarray]] = {}

    def add(self, parent: str, child: str, T_parent_child: np.ndarray) -> None:
        if (np.abs(T_parent_child) < FARTHEST).all():
            self._parents[child.lstrip("/")] = (parent.lstrip("/"), T_parent_child)

    def names(self) -> set[str]:
        return {*self._parents, *(parent for parent, _ in self._parents.values())}

    def tree(self) -> list[str]:
        """Lines of text, with each frame under its parent."""

        def below(frame: str, depth: int) -> Iterator[str]:
            for child, (parent, pose) in sorted(self._parents.items()):
                if parent == frame:
                    place = ", ".join(f"{each:.3f}" for each in pose[:3, 3])
                    turn, tilt = np.degrees(
                        [np.arctan2(pose[1, 0], pose[0, 0]), np.arccos(np.clip(pose[2, 2], -1, 1))]
                    )
                    yield f"{'  ' * depth}{child} at ({place}), yaw {turn:.1f} and tilt {tilt:.1f} degrees"
                    yield from below(child, depth + 1)

        return [
            line for root in sorted(self.names() - set(self._parents)) for line in (root, *below(root, 1))
        ]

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
