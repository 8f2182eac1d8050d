"""Run an iterator ahead of its consumer, on another core."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def prefetched(items: Iterator[Item], depth: int = 4) -> Generator[Item, None, None]:
    """The same items, none of them None, in the same order. Errors surface where they would have."""
    with ThreadPoolExecutor(max_workers=1) as worker:
        pending = deque(worker.submit(next, items, None) for _ in range(depth))
        while (item := pending.popleft().result()) is not None:
            pending.append(worker.submit(next, items, None))
            yield item
