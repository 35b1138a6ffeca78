"""The settings, parsed once by the settings check and stored in pieces, so that a pass reads only its own."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pydantic import ValidationError

from grantkeeper.engine.catalog.code_version import code_version
from grantkeeper.engine.catalog.endpoints import store_endpoints
from grantkeeper.engine.catalog.snapshot import BucketSnapshot
from grantkeeper.engine.ports import CALLS_AT_ONCE, Forbidden, Ports
from grantkeeper.engine.records import STATE_PREFIX, Stored
from grantkeeper.estate.settings import load_settings
from grantkeeper.estate.settings_json import dump_settings
from grantkeeper.estate.types import SETTINGS_KEY, Settings
from grantkeeper.platforms.registry import is_platform, load_platform


class ParsedSettings(Stored):
    """What one connection needs of valid settings. They are believed only while the file has this ETag."""

    etag: str
    text: str  # from `dump_settings`, without the other connections
    endpoints_id: str  # for `stored_endpoints`


class _Piece(ParsedSettings):
    """As they are stored. Other code may have parsed the file differently, so it names its own."""

    platform: str
    code: str

    @property
    def has_current_code(self) -> bool:
        return is_platform(self.platform) and self.code == code_version(load_platform(self.platform))


def settings_key(connection: str) -> str:
    return f"{STATE_PREFIX}{connection}/settings.json"


def share(ports: Ports, etag: str, settings: Settings) -> None:
    """Stores the endpoints, and then each connection's piece."""
    id = store_endpoints(ports.bucket, settings)
    uploads: list[Callable[[], str]] = [
        partial(ports.bucket.put, settings_key(name), _piece(name, etag, settings, id).encode())
        for name in settings.connections
    ]
    for start in range(0, len(uploads), CALLS_AT_ONCE):
        ports.together(*uploads[start : start + CALLS_AT_ONCE])


def current(snapshot: BucketSnapshot, connection: str, known: ParsedSettings | None) -> ParsedSettings | None:
    """The `known` ones if the file is unchanged, else the stored piece, else from the file.

    None if the file is gone or has no such connection.
    """
    with suppress(Forbidden, ValidationError):  # the file itself will show what is wrong
        if etag := snapshot.bucket.etag(SETTINGS_KEY):
            snapshot.refuse_if_late(SETTINGS_KEY, etag)
        if known and known.etag == etag:
            return known
        blob = snapshot.bucket.get(settings_key(connection))
        stored = _Piece.model_validate_json(blob.data) if blob else None
        if stored and stored.etag == etag and stored.has_current_code:
            return stored
    blob = snapshot.get(SETTINGS_KEY)
    if blob is None or connection not in (settings := load_settings(blob.data)).connections:
        return None
    return _piece(connection, blob.etag, settings, store_endpoints(snapshot.bucket, settings))


def _piece(connection: str, etag: str, settings: Settings, endpoints_id: str) -> _Piece:
    own = settings.connections[connection]
    text = dump_settings(replace(settings, connections={connection: own}))
    code = code_version(load_platform(own.platform))
    return _Piece(etag=etag, text=text, endpoints_id=endpoints_id, platform=own.platform, code=code)
