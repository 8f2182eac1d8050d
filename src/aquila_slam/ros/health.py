"""What is wrong just now, on /diagnostics and in the log."""

import time

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from aquila_slam.core.logbook import Logbook

LINGER = 3.0  # s for which a problem stands after its last mention
SKIPPED, SECONDS = "skipped with ", "seconds in "


def stack_name(node: Node) -> str:
    return str(node.resolve_topic_name("aquila_slam"))


class Health:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.values: dict[str, str] = {}  # published beside the tallies
        self._problems: dict[str, tuple[float, bytes, str]] = {}

    def warn(self, subject: str, message: str, level: bytes = DiagnosticStatus.WARN) -> None:
        """Repeat it for as long as it is true. Only the first mention is logged."""
        if subject not in self._problems:
            self._node.get_logger().warning(message)
        self._problems[subject] = (time.monotonic(), level, message)

    def fail(self, subject: str, message: str) -> None:
        self.warn(subject, message, DiagnosticStatus.ERROR)

    def publish(self, logbook: Logbook) -> None:
        for subject, (mentioned, *_) in list(self._problems.items()):
            if time.monotonic() - mentioned > LINGER:
                del self._problems[subject]
                self._node.get_logger().info(f"Back to normal: {subject}.")
        problems = list(self._problems.values())
        tallies: list[tuple[str, float]] = [
            (SKIPPED + reason, count) for reason, count in dict(logbook.skipped).items()
        ]
        tallies += [(SECONDS + stage, round(seconds, 3)) for stage, seconds in dict(logbook.seconds).items()]
        status = DiagnosticStatus(
            level=max((level for _, level, _ in problems), default=DiagnosticStatus.OK),
            name=self._node.get_fully_qualified_name(),
            message=" ".join(message for *_, message in problems) or "OK",
            hardware_id=stack_name(self._node),
            values=[KeyValue(key=key, value=str(value)) for key, value in (*self.values.items(), *tallies)],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)


class UpstreamTallies:
    """The other nodes' counts and times, which belong in the summary of a saved map."""

    def __init__(self, node: Node) -> None:
        self._stack, self._own_name = stack_name(node), node.get_fully_qualified_name()
        self._latest: dict[str, list[KeyValue]] = {}
        node.create_subscription(DiagnosticArray, "/diagnostics", self._hear, 10)

    def _hear(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.hardware_id == self._stack and status.name != self._own_name:
                self._latest[status.name] = status.values

    def add_to(self, logbook: Logbook) -> None:
        for tally in (tally for tallies in list(self._latest.values()) for tally in tallies):
            if tally.key.startswith(SKIPPED):
                logbook.skipped[tally.key.removeprefix(SKIPPED)] += int(tally.value)
            elif tally.key.startswith(SECONDS):
                logbook.seconds[tally.key.removeprefix(SECONDS)] += float(tally.value)
