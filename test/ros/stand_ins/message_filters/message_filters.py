"""Stands in for the little of message_filters that the nodes use."""

from collections import defaultdict


class Subscriber:
    def __init__(self, node, kind, topic, **options):
        self.deliver = None
        node.create_subscription(kind, topic, lambda message: self.deliver(message), **options)


class TimeSynchronizer:
    def __init__(self, subscribers, queue_size):
        self._count, self._size, self._waiting = len(subscribers), queue_size, defaultdict(dict)
        for place, subscriber in enumerate(subscribers):
            subscriber.deliver = lambda message, place=place: self._add(place, message)

    def registerCallback(self, callback):
        self._callback = callback

    def _add(self, place, message):
        stamp = (message.header.stamp.sec, message.header.stamp.nanosec)
        self._waiting[stamp][place] = message
        if len(self._waiting[stamp]) == self._count:
            self._callback(*(message for _, message in sorted(self._waiting.pop(stamp).items())))
        if len(self._waiting) > self._size:
            del self._waiting[min(self._waiting)]
