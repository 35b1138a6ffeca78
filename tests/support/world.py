"""The real engine and adapters against simulators over HTTP, with AWS in memory and a fake clock.

    clock = FakeClock()
    with RoleRig.simulator(clock) as sim:
        rig, world = RoleRig(sim), World(sim, clock)        # one connection, "c", in mode enforce
        target = rig.create(0)
        world.publish({"t0.yaml": rig.document(0, [1, 2])})  # uploads, and runs the passes that follow
        rig.add(0, 7)
        world.deliver_events()                               # webhooks, and the next poll if there is a feed
        assert world.report(target).status == "in_sync"

An exception that the worker would swallow in production fails the test, unless it is an `Outage`.
"""

import json
import logging
import sys
from collections import Counter
from contextlib import contextmanager
from copy import deepcopy

import yaml

from grantkeeper.engine import dispatch
from grantkeeper.engine.messages import Message, Trigger
from grantkeeper.engine.ports import Ports, StoredCredential
from grantkeeper.engine.records import RunRecord
from grantkeeper.engine.state import ConnectionState, TargetState
from grantkeeper.engine.worker import Worker
from grantkeeper.hooks.receive import receive
from grantkeeper.model.settings import origin
from grantkeeper.operations import requests
from grantkeeper.operations.client import StackClient
from grantkeeper.platforms.budget import Clock
from tests.support.bucket_events import passes_on
from tests.support.memory import (
    AnyOrder,
    MemoryBucket,
    MemoryNotifier,
    MemoryQueue,
    MemorySecrets,
    MemoryTable,
    Watched,
)

FUNCTION_SECONDS = 180
VISIBILITY_SECONDS = FUNCTION_SECONDS + 30


class Crash(BaseException):
    """Raised from a watcher, it kills the worker. The message comes back after its visibility timeout."""


class Outage(Exception):
    """Raised from a watcher, it is an AWS service failing."""


class _Surprises(logging.Handler):
    def emit(self, record):
        error = sys.exc_info()[1]
        if error is not None and not isinstance(error, Outage):
            raise error


class _WorkingClock(Clock):
    """While an operator waits, the worker works."""

    def __init__(self, world):
        self._world = world

    def now(self):
        return self._world.clock.now()

    def sleep(self, seconds):
        if not self._world.drain():
            self._world.advance(seconds)


class World:
    def __init__(self, sim, clock, *, connection="c", **settings):
        self.sim, self.clock, self.connection = sim, clock, connection
        self.bucket, self.table, self.queue = MemoryBucket(), MemoryTable(), MemoryQueue()
        self.secrets, self.notifier = MemorySecrets(), MemoryNotifier()
        self.together = AnyOrder()
        self.alerts = self.notifier.alerts
        self.calls = []  # the worker's calls to its ports, like "table.save"
        self.watch = lambda name, call: call()  # replace it to act before or after such a call
        self.counts = Counter()  # the worker's metrics
        self.sims, self.settings = {}, {"version": 1, "connections": {}}
        self.client = StackClient(
            self.bucket, self.table, self.queue, _WorkingClock(self), "arn:aws:iam::1:user/operator"
        )
        self.bucket.on_change = self._dispatch_change
        self._next_tick = clock.now() + 60
        self._invisible = []  # (visible again at, body)
        self._tries = Counter()
        self.restart()
        self.connect(connection, sim, **settings)

    def restart(self):
        """A cold worker."""
        self.worker = self.new_worker()

    def copy(self):
        """The same AWS and warm worker, to go on separately. The simulators and the clock stay shared."""
        return deepcopy(self, {id(shared): shared for shared in (self.clock, *self.sims.values())})

    def new_worker(self):
        ports = {name: Watched(name, getattr(self, name), self._watched) for name in Ports.__annotations__}
        return Worker(Ports(**{**ports, "clock": self.clock, "together": self.together}))

    def _watched(self, name, call):
        self.calls.append(name)
        self.together.round_trips += not name.startswith("secrets.")  # a warm function has them cached
        return self.watch(name, call)

    # What users do.

    def connect(self, name, sim, **settings):
        self.sims[name] = sim
        self.settings["connections"][name] = {**sim.settings(), "mode": "enforce", **settings}
        self.login(name)
        self.upload_settings()

    def configure(self, connection=None, **settings):
        """Changes a connection's settings, and runs the passes that follow."""
        self.settings["connections"][connection or self.connection].update(settings)
        self.upload_settings()
        self.drain()

    def upload_settings(self):
        self.bucket.put("grantkeeper.yaml", yaml.dump(self.settings, Dumper=yaml.CSafeDumper).encode())

    def login(self, connection=None):
        name = connection or self.connection
        settings, version = self.settings["connections"][name], str(self.clock.now())
        self.secrets.credentials[name] = StoredCredential(
            version, origin(settings["url"]), settings["platform"], self.sims[name].credential()
        )

    def upload(self, files, connection=None):
        """Each value is a document, a list of them, text, bytes, or None to delete the file."""
        for name, content in files.items():
            key = f"desired/{connection or self.connection}/{name}"
            if content is None:
                self.bucket.delete(key)
            elif isinstance(content, bytes | str):
                self.bucket.put(key, content if isinstance(content, bytes) else content.encode())
            else:
                self.bucket.put(key, json.dumps(content, indent=1, ensure_ascii=False).encode())

    def publish(self, files, connection=None):
        self.upload(files, connection)
        self.drain()

    def reconcile(self, target="*", *, dry_run=False):
        """The `reconcile` command. `target` has its connection."""
        return requests.reconcile(self.client, target, dry_run=dry_run)

    # What AWS and the platforms do.

    def _dispatch_change(self, key):
        if passes_on(key, deleted=key not in self.bucket.objects):
            self._send(dispatch.for_change(key, self.bucket, self.clock.now()))

    def _send(self, messages):
        for message in messages:
            self.queue.send(message)

    def receive_webhooks(self):
        """Verifies and queues what the simulators have sent, as the webhook function does."""
        for name, sim in self.sims.items():
            platform = self.settings["connections"].get(name, {}).get("platform", "")
            while sim.outbox and platform:
                delivery = sim.outbox.pop(0)
                headers = {header.lower(): value for header, value in delivery.headers.items()}
                if hint := receive(name, platform, sim.webhook_secret, headers, delivery.body):
                    self.queue.send(Message(name, Trigger.WEBHOOK, self.clock.now(), hint))

    def deliver_webhooks(self):
        """Until our own echoes have died down too."""
        for _ in range(50):
            self.receive_webhooks()
            if not self.drain():
                return
        raise AssertionError("webhooks and passes keep causing each other")

    def deliver_events(self):
        """Whatever the platform offers short of a sweep: its webhooks, or else its feed at the next tick."""
        if any(sim.outbox for sim in self.sims.values()):
            self.deliver_webhooks()
        else:
            self.advance(60)

    def drop_events(self):
        for sim in self.sims.values():
            sim.outbox.clear()

    def tick(self):
        """The minute schedule."""
        self._send(dispatch.for_schedule(self.table.schedule(), self.clock.now()))

    def tick_if_due(self):
        if self._next_tick <= self.clock.time:
            self._next_tick = self.clock.time + 60
            self.tick()

    def advance(self, seconds):
        """Lets time pass, with the schedule ticking. Webhooks wait for `deliver_webhooks`."""
        end = self.clock.now() + seconds
        while self._next_tick <= end:
            self.clock.time = max(self.clock.time, self._next_tick)
            self.tick_if_due()
            self.drain()
        self.clock.time = max(self.clock.time, end)

    def jump(self, seconds):
        """Lets time pass with only its last two ticks, where the idle ones before would show nothing."""
        self.clock.sleep(seconds - 60)
        self.advance(60)

    def sweep(self):
        """Jumps to the next scheduled sweep, under the default `sweep_every`."""
        self.jump(360)

    def sweep_now(self):
        """A scheduled sweep with no time passing. Unlike `reconcile`, it may skip unchanged targets."""
        self.table.note_missed(self.connection)
        self.queue.send(Message(self.connection, Trigger.SCHEDULE, self.clock.now()))
        self.drain()

    def step(self):
        """Handles one message. Returns whether there was one."""
        now = self.clock.now()
        self.queue.bodies.extendleft(body for at, body in self._invisible if at <= now)
        self._invisible = [(at, body) for at, body in self._invisible if at > now]
        if not self.queue.bodies:
            return False
        body = self.queue.bodies.popleft()
        try:
            with _surprises_raised():
                self.counts.update(self.worker.handle(body, FUNCTION_SECONDS, self._tries[body] + 1))
        except Crash:
            self.restart()
            self._tries[body] += 1
            self._invisible.append((now + VISIBILITY_SECONDS, body))
        except Outage:
            self._tries[body] += 1
            self._invisible.append((now + 10, body))
        return True

    def drain(self):
        """Returns how many messages were handled."""
        for handled in range(20_000):
            if not self.step():
                return handled
        raise AssertionError("the queue never empties")

    def crash_after_writes(self, count, sim=None):
        """Kills the worker at its first AWS call after the platform has taken so many more writes."""
        sim = sim or self.sim
        limit, before = len(sim.writes) + count, self.watch

        def watch(name, call):
            if len(sim.writes) >= limit:
                self.watch = before
                raise Crash
            return before(name, call)

        self.watch = watch

    # What is stored.

    def state(self, target, connection=None):
        data = self.table.target_states(connection or self.connection, [target]).get(target)
        return data and TargetState.model_validate_json(data)

    def report(self, target, connection=None):
        """The target's stored report: its status, and what remains to be done. `target` has no connection."""
        return self.state(target, connection).report

    def connection_state(self, connection=None):
        return ConnectionState.model_validate_json(self.table.connection_state(connection or self.connection))

    @property
    def runs(self):
        """Oldest first, without those that tell of controls."""
        return [record for record in self.records if not record.notices]

    @property
    def records(self):
        keys = [key for key in self.bucket.objects if key.startswith("runs/")]
        return [RunRecord.model_validate_json(self.bucket.objects[key].data) for key in keys]

    def alert_items(self, event=None):
        return [item for alert in self.alerts for item in alert.items if event in (None, item.event)]


@contextmanager
def _surprises_raised():
    logger, handler = logging.getLogger("grantkeeper.engine.worker"), _Surprises()
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield
    finally:
        logger.propagate = True
        logger.removeHandler(handler)
