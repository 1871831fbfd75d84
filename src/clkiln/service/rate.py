"""Limits how often each client may ask."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable

_MINUTE = 60
_MOST_CLIENTS = 100_000  # past that, the longest silent is forgotten


class RateLimit:
    """A bucket for each client, which holds a minute's requests and refills evenly."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._capacity, self._clock = per_minute, clock
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def take(self, client: str) -> int:
        """Counts a request and returns 0, or returns the seconds until one is allowed."""
        rate = self._capacity / _MINUTE
        with self._lock:
            now = self._clock()
            left, then = self._buckets.pop(client, (self._capacity, now))
            left = min(self._capacity, left + (now - then) * rate)
            self._buckets[client] = (left - 1 if left >= 1 else left), now
            if len(self._buckets) > _MOST_CLIENTS:
                self._buckets.popitem(last=False)
        return 0 if left >= 1 else math.ceil((1 - left) / rate)
