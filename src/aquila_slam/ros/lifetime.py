"""From a process's start to its end, for any of our nodes."""

import ctypes
import gc
import signal
import sys
import threading
from collections.abc import Callable

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from aquila_slam.core.errors import UserError
from aquila_slam.ros.parameters import declare_settings

USER_ERROR = 2  # the exit status that tells a launch file not to try again
TRIM_PERIOD = 15.0  # s


class ConfiguredNode(Node):
    def __init__(self, name: str, *other_parameters: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.settings = declare_settings(self, *other_parameters)
        self.stopping = threading.Event()
        self.failure: Exception | None = None

    def every(self, seconds: float, act: Callable[[], None]) -> None:
        """By the wall's clock, since a missing /clock is among the things to report."""
        self.create_timer(seconds, act, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def in_background(self, work: Callable[[], None]) -> threading.Thread:
        """If the work fails, the node ends: half a node is harder to notice than none."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self.failure = error
                self.stopping.set()

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def finish(self) -> None:
        """Called once, after the last callback."""


def spin(make: Callable[[], ConfiguredNode]) -> None:
    """Run until a signal comes. Further signals do not interrupt `finish`, which may be saving a map."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node, executor = make(), SingleThreadedExecutor()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: node.stopping.set())
        executor.add_node(node)
        gc.freeze()  # a collection that went through all that is loaded would hold up a scan
        node.every(TRIM_PERIOD, lambda: ctypes.CDLL(None).malloc_trim(0))  # else a save's peak is kept
        try:
            while not node.stopping.is_set():
                executor.spin_once()
        finally:
            node.stopping.set()
            node.finish()
            node.destroy_node()
        if node.failure:
            raise node.failure
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(USER_ERROR)
    finally:
        rclpy.try_shutdown()
