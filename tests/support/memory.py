"""The engine's ports in memory. tests/stack holds the real ones to the same behaviour."""

import hashlib
import random
from collections import deque
from dataclasses import replace

from grantkeeper.engine.controls import Controls
from grantkeeper.engine.ports import (
    LONGEST_LEASE_SECONDS,
    AlreadyExists,
    Blob,
    Changed,
    Forbidden,
    Lease,
    LeaseLost,
    ScheduleEntry,
)
from grantkeeper.platforms.budget import Clock


class FakeClock(Clock):
    """Sleeping is free. Each look moves it a microsecond, so that no two moments are equal."""

    def __init__(self, now=1_893_456_000.0):
        self.time = now

    def now(self):
        self.time += 1e-6
        return self.time

    __call__ = now

    def sleep(self, seconds):
        self.time += seconds


class Watched:
    """Passes each call on to a port through `watch(name, call)`, which may count it, or break it."""

    def __init__(self, name, port, watch):
        self._name, self._port, self._watch = name, port, watch

    def __getattr__(self, method):
        if method.startswith("_"):  # such as `__deepcopy__`
            raise AttributeError(method)
        function = getattr(self._port, method)
        return lambda *args, **kwargs: self._watch(
            f"{self._name}.{method}", lambda: function(*args, **kwargs)
        )


class AnyOrder:
    """The `Together` port without threads. A seed shuffles the calls, and one that fails stops no other."""

    def __init__(self):
        self.shuffle = random.Random(0).shuffle
        self.round_trips = 0  # whoever watches the calls adds one for each; those made together count once

    def __call__(self, *calls):
        order, results, errors = list(range(len(calls))), {}, {}
        self.shuffle(order)
        began = longest = self.round_trips
        for place in order:
            self.round_trips = began
            try:
                results[place] = calls[place]()
            except Exception as error:
                errors[place] = error
            self.round_trips = longest = max(longest, self.round_trips)
        if errors:
            raise errors[min(errors)]
        return [results[place] for place in range(len(calls))]


class MemoryBucket:
    def __init__(self):
        self.objects = {}
        self.versions = {}
        self.forbidden = set()
        self.on_change = lambda key: None
        self._counter = iter(range(1, 2**62))  # `itertools.count` cannot be copied from Python 3.14

    def get(self, key, version=None, limit=None):
        if key in self.forbidden:
            raise Forbidden(key)
        blob = self.versions.get((key, version)) if version else self.objects.get(key)
        return blob and replace(blob, data=blob.data[:limit])

    def etag(self, key):
        blob = self.get(key)
        return blob and blob.etag

    def version(self, key):
        blob = self.get(key)
        return blob and blob.version

    def list(self, prefix, after="", *, shallow=False):
        found = [
            (key, blob.etag)
            for key, blob in list(self.objects.items())
            if key.startswith(prefix) and key > after and not (shallow and "/" in key[len(prefix) :])
        ]
        return iter(sorted(found))

    def put(self, key, data, *, only_if_absent=False, if_match=None):
        self._require(key, if_match)
        if only_if_absent and key in self.objects:
            raise AlreadyExists(key)
        blob = Blob(data, f'"{hashlib.md5(data).hexdigest()}"', f"v{next(self._counter)}")
        self.objects[key] = self.versions[key, blob.version] = blob
        self.on_change(key)
        return blob.version

    def _require(self, key, etag):
        if etag and (key not in self.objects or self.objects[key].etag != etag):
            raise Changed(key)

    def delete(self, key, *, if_match=None):
        self._require(key, if_match)
        if self.objects.pop(key, None):
            self.on_change(key)


class MemoryTable:
    def __init__(self):
        self.connections = {}
        self.targets = {}
        self.target_writes = 0
        self._slots, self._log, self._revision = {}, {}, 0

    def _item(self, connection):
        blank = {
            "token": None,
            "until": 0,
            "counter": 0,
            "state": None,
            "missed": 0,
            "entry": ScheduleEntry(0, 4e9),
        }
        return self.connections.setdefault(connection, blank)

    def _held(self, lease):
        item = self.connections.get(lease.connection)
        if not item or item["token"] != lease.token:
            raise LeaseLost
        return item

    def take(self, connection, token, now, until):
        item = self._item(connection)
        if item["token"] not in (None, token) and now < item["until"] <= until + LONGEST_LEASE_SECONDS:
            return None
        item.update(token=token, until=until, counter=item["counter"] + 1)
        return Lease(connection, token, item["counter"], item["state"], item["missed"])

    def renew(self, lease, until):
        self._held(lease)["until"] = until

    def confirm(self, lease):
        self._held(lease)
        return self._revision

    def save(self, lease, targets, state=None):
        item = self._held(lease)
        item["state"] = state or item["state"]
        stored = self.targets.setdefault(lease.connection, {})
        for target, data in targets.items():
            self.target_writes += 1
            if data is None:
                stored.pop(target, None)
            else:
                stored[target] = data

    def release(self, lease, state=None, entry=None):
        item = self._held(lease)
        item.update(token=None, until=0)
        if state and entry:
            item.update(state=state, entry=entry, missed=item["missed"] - lease.missed)

    def retire(self, lease):
        self._held(lease)
        self.targets.pop(lease.connection, None)
        del self.connections[lease.connection]

    def note_missed(self, connection):
        self._item(connection)["missed"] += 1

    def schedule(self):
        return {
            name: replace(item["entry"], missed=item["missed"]) for name, item in self.connections.items()
        }

    def connection_state(self, connection):
        return self.connections.get(connection, {}).get("state")

    def target_states(self, connection, targets=None):
        stored = self.targets.get(connection, {})
        return dict(stored) if targets is None else {name: stored[name] for name in targets if name in stored}

    def controls(self):
        return Controls(list(self._slots.values()), self._revision)

    def put_controls(self, controls):
        for control in controls:
            self._slots[control.slot] = self._log[control.id] = control
        self._revision += 1

    def control_log(self):
        return [self._log[id] for id in sorted(self._log)]


class MemoryQueue:
    def __init__(self):
        self.bodies = deque()
        self._sent = set()

    def send(self, message):
        if message.dedup_id not in self._sent:
            self.bodies.append(message.encode())
        self._sent |= {message.dedup_id} - {None}


class MemorySecrets:
    def __init__(self):
        self.credentials = {}

    def credential(self, connection, *, fresh):
        return self.credentials.get(connection)


class MemoryNotifier:
    def __init__(self):
        self.alerts = []
        self.broken = False

    def send(self, alert, channels=None):
        if self.broken:
            return ["sns"]
        self.alerts.append(alert)
        return []
