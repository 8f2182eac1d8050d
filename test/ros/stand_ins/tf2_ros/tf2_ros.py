"""Stands in for the little of tf2_ros that the nodes use."""

from collections import defaultdict, deque

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from aquila_slam.core import se3
from aquila_slam.inputs.messages import decode_transform, stamp_of
from aquila_slam.ros.conversions import transform


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self):
        self._fixed, self._moving = {}, defaultdict(lambda: deque(maxlen=500))

    def set_transform_static(self, message, _):
        self._fixed[message.child_frame_id] = message

    def set_transform(self, message, _):
        self._moving[message.child_frame_id].append(message)

    def all_frames_as_yaml(self):
        return "".join(f"{frame}: {{}}\n" for frame in [*self._fixed, *self._moving])

    def clear(self):
        self._moving.clear()

    def lookup_transform(self, target, source, time):
        seconds = time.nanoseconds * 1e-9
        above_target, above_source = self._ancestry(target), self._ancestry(source)
        common = next((frame for frame in above_source if frame in above_target), None)
        if common is None:
            raise TransformException
        poses = (self._pose(line[: line.index(common)], seconds) for line in (above_target, above_source))
        return transform(seconds, target, source, se3.between(*poses))

    def _ancestry(self, frame):
        link = self._fixed.get(frame) or (self._moving[frame][-1] if self._moving.get(frame) else None)
        return [frame, *(self._ancestry(link.header.frame_id) if link else [])]

    def _pose(self, frames, seconds):
        pose = np.eye(4)
        for frame in frames:
            pose = self._link(frame, seconds) @ pose
        return pose

    def _link(self, frame, seconds):
        if frame in self._fixed or not seconds:
            return decode_transform(self._fixed.get(frame) or self._moving[frame][-1])
        messages = list(self._moving[frame])
        stamps = [stamp_of(each) for each in messages]
        if not (stamps and stamps[0] < seconds <= stamps[-1]):
            raise TransformException
        i = np.searchsorted(stamps, seconds)
        before, after = decode_transform(messages[i - 1]), decode_transform(messages[i])
        share = (seconds - stamps[i - 1]) / (stamps[i] - stamps[i - 1])
        return before @ se3.exp(share * se3.log(se3.between(before, after)))


class TransformListener:
    def __init__(self, buffer, node):
        def subscribe(topic, store, durability):
            profile = QoSProfile(depth=100, durability=durability)
            return node.create_subscription(
                TFMessage, topic, lambda message: [store(each, "") for each in message.transforms], profile
            )

        self._node = node
        self._subscriptions = [
            subscribe("/tf", buffer.set_transform, DurabilityPolicy.VOLATILE),
            subscribe("/tf_static", buffer.set_transform_static, DurabilityPolicy.TRANSIENT_LOCAL),
        ]

    def unregister(self):
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)


class TransformBroadcaster:
    def __init__(self, node):
        self._publisher = node.create_publisher(TFMessage, "/tf", 100)

    def sendTransform(self, transforms):
        self._publisher.publish(TFMessage(transforms=transforms))
