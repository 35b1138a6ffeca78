"""Keeps a connection's lease for as long as a pass writes."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from grantkeeper.engine.ports import Lease, Ports
from grantkeeper.model.errors import Unavailable, aws_errors
from grantkeeper.model.settings import USUAL_TIMEOUT_SECONDS
from grantkeeper.platforms.http import longest_request

TERM_SECONDS = 120.0
LEAD_IN_SECONDS = 15.0  # a write may begin with a read or a login


class LeaseKeeper:
    """A lease that is renewed before a write could outlast it, and never outlives the invocation."""

    def __init__(self, ports: Ports, lease: Lease, until: float, invocation_ends: float) -> None:
        self.lease = lease
        self.request_timeout: float = USUAL_TIMEOUT_SECONDS  # the connection's, once its settings are known
        self._ports, self._until, self._invocation_ends = ports, until, invocation_ends
        self._is_writing = False

    @classmethod
    def take(cls, ports: Ports, connection: str, seconds_left: float) -> "LeaseKeeper | None":
        now = ports.clock.now()
        until = now + min(TERM_SECONDS, seconds_left)
        lease = ports.table.take(connection, secrets.token_hex(16), now, until)
        return cls(ports, lease, until, now + seconds_left) if lease else None

    @property
    def has_time_to_write(self) -> bool:
        needed = LEAD_IN_SECONDS + longest_request(self.request_timeout)
        return self._ports.clock.now() + needed < self._invocation_ends

    def confirm(self) -> int:
        """Makes sure that the lease is still ours. Returns the controls' revision."""
        return self._ports.table.confirm(self.lease)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Surrounds a write."""
        self._is_writing = True
        try:
            yield
        finally:
            self._is_writing = False

    def cover_request(self) -> None:
        """Renews the lease if need be. Called before each request, since a wait may have used it up.

        Platforms have no fencing, so a request that may write must have timed out before the lease ends.
        A read need only time out before the function does, so that the pass can store what it has learnt.
        """
        if not self._is_writing and self._ports.clock.now() + self.request_timeout >= self._invocation_ends:
            raise Unavailable("the pass ran out of time before this read; the next one goes on")
        needed = longest_request(self.request_timeout)
        while self._is_writing and self._until < (now := self._ports.clock.now()) + needed:
            if self._until >= self._invocation_ends:
                raise Unavailable("the pass ran out of time before this write; the next one goes on")
            until = min(now + TERM_SECONDS, self._invocation_ends)
            with aws_errors():
                self._ports.table.renew(self.lease, until)
            self._until = until  # only now, in case the adapter catches the failure and tries again
