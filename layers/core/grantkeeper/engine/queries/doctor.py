"""The checks that `doctor` makes of every platform. Each platform adds its own."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.connect import CREDENTIAL_CODES
from grantkeeper.engine.state import WatchState
from grantkeeper.engine.watch import blind_spots
from grantkeeper.model.contract import Reader
from grantkeeper.model.errors import (
    LoginRefused,
    PlatformError,
    Throttled,
    UntrustedCertificate,
    adapter_errors,
)
from grantkeeper.model.findings import Check
from grantkeeper.model.settings import origin
from grantkeeper.model.watch import BlindSpot, Part, Watcher

T = TypeVar("T")

# How many of a watcher's parts are tried. For the others, its last reads tell.
_SAMPLED_PARTS = 2


def checks(catalog: Catalog, reader: Reader) -> list[Check]:
    with adapter_errors():
        found = list(reader.checkup())
    names = {check.name for check in found}
    return [*(check for check in _passed(catalog) if check.name not in names), *found]


def watch_checks(
    catalog: Catalog, reader: Reader, state: WatchState, go_on: Callable[[], bool]
) -> list[Check]:
    """Tries each watcher, so it needs no baseline. A blind spot has a fix, and is no failure."""
    watchers = catalog.documents.platform.watchers
    off = blind_spots.unwatched(catalog.settings, watchers)
    spots, untried = [off] if off else [], []
    for watcher in blind_spots.in_use(catalog.settings, watchers):
        known = state.blind.get(watcher.name, [])
        with suppress(Throttled):
            if go_on():
                spots += blind_spots.summed_up(_try(reader.watcher(watcher.name), known))
                continue
        spots += known
        untried += [] if watcher.name in state.baselines else [watcher.what]
    if untried:
        spots.append(
            BlindSpot("; ".join(untried), "there was no time to try; `grantkeeper status` will tell")
        )
    found = [Check("blind_spot", True, f"the watch cannot see {spot.what}", spot.fix) for spot in spots]
    return found or [Check("watch", True, "it can read all that it looks at")]


def _try(watcher: Watcher[Any], known: list[BlindSpot]) -> Iterator[BlindSpot]:
    parts: list[str] = []
    for part in _attempt(watcher, "", watcher.parts):
        if isinstance(part, BlindSpot):
            yield part
        else:
            parts.append(part)
    for part in parts[:_SAMPLED_PARTS]:
        yield from _try_part(watcher, part)
    yield from known if parts[_SAMPLED_PARTS:] else ()


def _try_part(watcher: Watcher[Any], part: str) -> Iterator[BlindSpot]:
    """Also tries the first of any further parts that it finds, which may need another privilege."""
    further = None
    for one in _attempt(watcher, part, partial(watcher.read, part)):
        if isinstance(one, BlindSpot):
            yield one
        elif isinstance(one, Part):
            further = further or one.name
    yield from _try_part(watcher, further) if further else ()


def _attempt(watcher: Watcher[Any], part: str, read: Callable[[], Iterable[T]]) -> Iterator[T | BlindSpot]:
    try:
        with adapter_errors():
            yield from read()
    except (LoginRefused, Throttled):
        raise
    except PlatformError as error:
        yield blind_spots.of_failure(watcher, part, error)


def checks_until(catalog: Catalog, error: PlatformError) -> list[Check]:
    """The checks that must have passed for this error to arise, and the one that failed."""
    reach, tls, _ = _passed(catalog)
    login = f"run `grantkeeper login {catalog.connection}` with a working credential"
    if isinstance(error, UntrustedCertificate):
        fix = "put the CA's certificate in the estate, name it in `ca_bundle`, and publish"
        if not error.needs_ca:  # it has expired, or is for another host
            fix = "have the server's certificate renewed, or correct `url`"
        return [reach, Check("tls", False, str(error), fix)]
    if error.code == "login_refused":
        return [reach, tls, Check("login", False, str(error), login)]
    if error.code in CREDENTIAL_CODES:
        return [Check("login", False, str(error), login)]
    fix = "check `url`; for a private address, give the stack subnets with a route to it, and DNS"
    return [Check("reach", False, str(error), fix)]


def _passed(catalog: Catalog) -> list[Check]:
    url = catalog.settings.url
    trust = f"verified against {catalog.settings.ca_bundle or 'the public authorities'}"
    return [
        Check("reach", True, f"{origin(url)} answers"),
        Check("tls", True, trust if url.startswith("https") else "not used on loopback"),
        Check("login", True, "the credential is accepted"),
    ]
