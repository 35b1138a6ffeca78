"""The settings, parsed once by the settings check and stored in pieces, so that a pass reads only its own."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from pydantic import ValidationError

from grantkeeper.engine.catalog.snapshot import BucketSnapshot, NoSnapshot
from grantkeeper.engine.messages import ESTATE
from grantkeeper.engine.ports import Bucket, Forbidden, Ports
from grantkeeper.engine.records import STATE_PREFIX, Stored
from grantkeeper.estate.settings import dump_settings, load_settings
from grantkeeper.estate.types import SETTINGS_KEY, Settings
from grantkeeper.model.settings import endpoint_of
from grantkeeper.model.text import digest

UPLOADS_AT_ONCE = 10


class ParsedSettings(Stored):
    """What one connection needs of valid settings. They are believed only while the file has this ETag."""

    etag: str
    text: str  # from `dump_settings`, without the other connections
    endpoints_id: str  # for `endpoints`


class Endpoints(Stored):
    """Every connection's endpoint. Only teams and controls need them, so they are stored apart."""

    by_name: dict[str, str]

    @classmethod
    def of(cls, settings: Settings) -> "Endpoints":
        return cls(by_name={name: endpoint_of(one) for name, one in settings.connections.items()})

    @property
    def id(self) -> str:
        return digest(self.by_name)


def settings_key(connection: str) -> str:
    return f"{STATE_PREFIX}{connection}/settings.json"


def endpoints_key(id: str) -> str:
    return f"{STATE_PREFIX}{ESTATE}/endpoints/{id}.json"


def share(ports: Ports, etag: str, settings: Settings) -> None:
    """Stores the endpoints, and then each connection's piece."""
    id = _store_endpoints(ports.bucket, settings)
    uploads: list[Callable[[], str]] = [
        partial(ports.bucket.put, settings_key(name), _piece(name, etag, settings, id).encode())
        for name in settings.connections
    ]
    for start in range(0, len(uploads), UPLOADS_AT_ONCE):
        ports.together(*uploads[start : start + UPLOADS_AT_ONCE])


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
        if blob and (stored := ParsedSettings.model_validate_json(blob.data)).etag == etag:
            return stored
    blob = snapshot.get(SETTINGS_KEY)
    if blob is None or connection not in (settings := load_settings(blob.data)).connections:
        return None
    return _piece(connection, blob.etag, settings, _store_endpoints(snapshot.bucket, settings))


@lru_cache(maxsize=16)
def endpoints(bucket: Bucket, id: str) -> Mapping[str, str]:
    """By connection: the stored ones, else the file's. `id` is their digest, so a copy never goes stale."""
    with suppress(Forbidden, ValidationError):
        blob = bucket.get(endpoints_key(id))
        if blob and (stored := Endpoints.model_validate_json(blob.data)).id == id:
            return stored.by_name
    blob = BucketSnapshot(bucket).get(SETTINGS_KEY)
    if blob is None or (parsed := Endpoints.of(load_settings(blob.data))).id != id:
        raise NoSnapshot  # the settings have just changed, and the next pass will take them up
    return parsed.by_name


def _store_endpoints(bucket: Bucket, settings: Settings) -> str:
    """Returns their id. No catalog names an id before it is stored."""
    everyone = Endpoints.of(settings)
    bucket.put(endpoints_key(id := everyone.id), everyone.encode())
    return id


def _piece(connection: str, etag: str, settings: Settings, endpoints_id: str) -> ParsedSettings:
    own = replace(settings, connections={connection: settings.connections[connection]})
    return ParsedSettings(etag=etag, text=dump_settings(own), endpoints_id=endpoints_id)
