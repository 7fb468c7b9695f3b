"""Limits on the rate of requests and the size of their bodies."""

import math
from time import monotonic

from fastapi import HTTPException, Request
from starlette.types import Message, Receive

SMALL_BODY_BYTES = 2**20


class RateLimit:
    """Each caller has a minute's allowance, which refills evenly. Use it on the event loop."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        # When each caller's allowance will be whole again.
        self._whole_at: dict[str, float] = {}
        self._tidied_at = monotonic()

    def spend(self, caller: str) -> None:
        now = monotonic()
        if now - self._tidied_at > 60:
            self._whole_at = {name: at for name, at in self._whole_at.items() if at > now}
            self._tidied_at = now
        owed = max(self._whole_at.get(caller, now) - now, 0) + 60 / self._per_minute
        if owed > 60:
            raise HTTPException(
                429,
                f"more than {self._per_minute:,} requests a minute: slow down",
                {"Retry-After": str(math.ceil(owed - 60))},
            )
        self._whole_at[caller] = now + owed


def within(request: Request, most_bytes: int) -> Receive:
    """A way to read the request's body that refuses it as soon as it is known to be too large."""
    refusal = HTTPException(413, f"the body is larger than {most_bytes / 2**20:g} MB")
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise refusal
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > most_bytes:
            raise refusal
        return message

    return receive
