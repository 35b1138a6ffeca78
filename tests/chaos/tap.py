"""A world in which each call of a worker, to AWS or to the platform, passes through one function."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest import mock

import httpx

from grantkeeper.engine.reconcile import unchanged
from tests.support.memory import FakeClock
from tests.support.world import Crash, Outage, World

PLATFORM = "platform.request"


@dataclass(eq=False)
class Invocation:
    body: str
    ends: float
    killed: bool = False
    lease: object = None
    runs: set = field(default_factory=set)  # the keys of the records that it has written


class TappedWorld(World):
    def __init__(self, *args, **kwargs):
        self.running = []  # the last one is making the call
        self.failed_receives = Counter()  # by message
        self.tap = lambda name, call: call()
        self.on_start = self.on_end = lambda invocation: None
        super().__init__(*args, **kwargs)
        self.watch = self.intercept
        dispatch = self.bucket.on_change

        def on_change(key):
            if self.running and key.startswith("runs/"):
                self.running[-1].runs.add(key)
            dispatch(key)

        self.bucket.on_change = on_change
        self._spare_worker = self.new_worker()

    def new_worker(self):
        worker = super().new_worker()

        def handle(body, seconds_left, tries):
            self.running.append(invocation := Invocation(body, self.clock.time + seconds_left))
            self.on_start(invocation)
            try:
                return worker.handle(body, seconds_left, tries)
            except (Crash, Outage):
                self.failed_receives[body] += 1
                raise
            finally:
                self.on_end(self.running.pop())

        return SimpleNamespace(handle=handle)

    def intercept(self, name, call):
        """A killed worker makes no further call, not even from a `finally`."""
        invocation = self.running[-1]

        def make():
            result = call()
            if name == "table.take":
                invocation.lease = result
            return result

        if invocation.killed or self.clock.time > invocation.ends:
            raise Crash
        try:
            return self.tap(name, make)
        except Crash:
            invocation.killed = True
            raise

    def run_second_worker(self):
        """It gets the next message, or else the one that the first worker is busy with."""
        if not self.queue.bodies:
            self.queue.bodies.append(self.running[-1].body)
        self.worker, self._spare_worker = self._spare_worker, self.worker
        try:
            self.step()
        finally:
            self.worker, self._spare_worker = self._spare_worker, self.worker


def _at_once(pool, function, *args, **kwargs):
    future = Future()
    future.set_result(function(*args, **kwargs))
    return future


@contextmanager
def open_tapped(rig_class, **settings):
    """Yields a rig and its world. Thread pools work in the caller's thread, so that a seed replays."""
    clock, send = FakeClock(), httpx.Client.send

    def tapped_send(client, request, **options):
        def call():
            reply = send(client, request, **options)
            with closing(reply.stream) as body:  # so that the call is over when this returns
                reply.stream = httpx.ByteStream(b"".join(body))
            return reply

        return world.intercept(PLATFORM, call)

    with (
        rig_class.simulator(clock) as sim,
        mock.patch.object(httpx.Client, "send", tapped_send),
        mock.patch.object(ThreadPoolExecutor, "submit", _at_once),
        # Sweeps skip in a connection of any size, and no target's turn to be planned hides a false proof.
        mock.patch.multiple(unchanged, FEWEST_TARGETS=0, TURNS=10**6),
    ):
        rig, world = rig_class(sim), TappedWorld(sim, clock, **settings)
        yield rig, world
