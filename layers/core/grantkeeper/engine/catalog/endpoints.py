"""Every connection's endpoint. Only teams and controls need them, so no catalog holds a copy."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from pydantic import ValidationError

from grantkeeper.engine.catalog.snapshot import BucketSnapshot, NoSnapshot
from grantkeeper.engine.messages import ESTATE
from grantkeeper.engine.ports import Bucket, Forbidden
from grantkeeper.engine.records import STATE_PREFIX, Stored
from grantkeeper.estate.types import SETTINGS_KEY, Settings
from grantkeeper.model.settings import endpoint_of
from grantkeeper.model.text import digest


class Endpoints(Stored):
    """They are stored under their digest, which is their id."""

    by_name: dict[str, str]


def endpoints_in(settings: Settings) -> dict[str, str]:
    return {name: endpoint_of(one) for name, one in settings.connections.items()}


def endpoints_key(id: str) -> str:
    return f"{STATE_PREFIX}{ESTATE}/endpoints/{id}.json"


def store_endpoints(bucket: Bucket, settings: Settings) -> str:
    """Returns their id, so no catalog names one that was never stored."""
    by_name = endpoints_in(settings)
    bucket.put(endpoints_key(id := digest(by_name)), Endpoints(by_name=by_name).encode())
    return id


@lru_cache(maxsize=16)
def stored_endpoints(bucket: Bucket, id: str) -> Mapping[str, str]:
    """By connection. If they are lost, they come from the settings, as long as those have the same."""
    with suppress(Forbidden, ValidationError):
        blob = bucket.get(endpoints_key(id))
        if blob and digest(by_name := Endpoints.model_validate_json(blob.data).by_name) == id:
            return by_name
    from grantkeeper.estate.settings import load_settings  # a repair starts sooner without the parser

    blob = BucketSnapshot(bucket).get(SETTINGS_KEY)
    if blob is None or digest(by_name := endpoints_in(load_settings(blob.data))) != id:
        raise NoSnapshot  # the settings have just changed, and the next pass will take them up
    return by_name
