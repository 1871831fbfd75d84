"""Expiry times as the administrator writes and reads them."""

import re
import time
from datetime import UTC, datetime

_SECONDS = {"s": 1, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()


def parse_expiry(text: str) -> int:
    """A span from now, or an ISO date or time, in UTC unless it says otherwise."""
    if span := re.fullmatch(r"([0-9]{1,12})([shdwy])", text):
        moment = time.time() + int(span[1]) * _SECONDS[span[2]]
    else:
        stated = datetime.fromisoformat(text)
        moment = (stated if stated.tzinfo else stated.replace(tzinfo=UTC)).timestamp()
    return int(min(moment, _LATEST))


def time_text(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
