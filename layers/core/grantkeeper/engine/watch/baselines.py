"""Keeps each watcher's baseline in the bucket. The connection's state names the version that is in force."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import SerializationInfo, SerializerFunctionWrapHandler, WrapSerializer, WrapValidator

from grantkeeper.engine.catalog.cache import CatalogCache
from grantkeeper.engine.records import Stored
from grantkeeper.engine.state import WatchState
from grantkeeper.engine.watch.blind_spots import summed_up
from grantkeeper.model.watch import BlindSpot, Watcher
from grantkeeper.planning.watch import NEVER_READ, Seen, plain

# A version that a crashed pass has superseded expires in a week, so a baseline is stored again sooner.
REFRESH_SECONDS = 86_400

_NO_TEXT = Seen("", "")[2:]


def _shorten(seen: Seen, usual: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
    return f"{seen.digest} {seen.nature}" if info.exclude_defaults and seen[2:] == _NO_TEXT else usual(seen)


def _restore(stored: Any, usual: Callable[[Any], Seen]) -> Seen:
    if not isinstance(stored, str):
        return usual(stored)
    digest, nature = stored.split(" ")
    return plain(digest, nature)


# A fact without text is stored as one short string, which takes far less memory to load than an array of ten.
_StoredFact = Annotated[Seen, WrapValidator(_restore), WrapSerializer(_shorten)]


class WatchBaseline(Stored):
    """One watcher's facts as they were last read. It holds names and hashes, and no values."""

    version: int
    listed: list[str] | None = None  # its parts; None until they have first been listed
    parts: dict[str, dict[str, _StoredFact]] = {}
    blind: dict[str, list[BlindSpot]] = {}  # by part
    failing: dict[str, float] = {}  # part -> since when its reads have failed
    stamps: dict[str, str] = {}  # part -> its stamp, if its last read left nothing to look at again
    notes: dict[str, Any] = {}  # the watcher's own; see `Watcher.notes`
    stored_at: float = 0


class Baselines:
    """The baselines that one pass has opened."""

    def __init__(self, cache: CatalogCache, state: WatchState) -> None:
        self._cache, self._state = cache, state
        self._open: dict[str, WatchBaseline] = {}
        self.changed: set[str] = set()
        self.lost: list[str] = []  # what each watcher reads whose baseline is gone

    def of(self, watcher: Watcher[Any]) -> WatchBaseline:
        if watcher.name not in self._open:
            version = self._state.baselines.get(watcher.name)
            baseline = self._cache.load(WatchBaseline, version, f"watch/{watcher.name}")
            self.lost += [watcher.what] if version and baseline is None else []
            if baseline is None or baseline.version != watcher.version:
                baseline = WatchBaseline(version=watcher.version)
            self._open[watcher.name] = baseline
        return self._open[watcher.name]

    def store(self, now: float) -> None:
        for name, baseline in self._open.items():
            if name in self.changed or not 0 <= now - baseline.stored_at < REFRESH_SECONDS:
                baseline.stored_at = now
                self._state.baselines[name] = self._cache.store(baseline, f"watch/{name}")
                self._state.blind[name] = summed_up(
                    spot for spots in baseline.blind.values() for spot in spots
                )
                self._state.unread[name] = sum(
                    facts == NEVER_READ and part not in baseline.blind
                    for part, facts in baseline.parts.items()
                )

    def forget(self) -> None:
        self._state.baselines, self._state.blind, self._state.unread = {}, {}, {}
