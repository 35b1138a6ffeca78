"""Converts loaded settings to and from JSON, for caching."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from grantkeeper.estate.types import Settings
from grantkeeper.model.settings import ConnectionSettings
from grantkeeper.platforms.registry import load_platform


def dump_settings(settings: Settings) -> str:
    connections = {
        name: connection.model_dump(mode="json", exclude_unset=True)
        for name, connection in settings.connections.items()
    }
    return json.dumps(
        {"connections": connections, "people": dict(settings.people), "max_allow": settings.max_allow}
    )


def restore_settings(text: str) -> Settings:
    """The inverse of `dump_settings`. A platform is imported when one of its connections is asked for."""
    fields = json.loads(text)
    people = {name: tuple(principals) for name, principals in fields["people"].items()}
    return Settings(_LazyConnections(fields["connections"]), people, fields["max_allow"])


class _LazyConnections(Mapping[str, ConnectionSettings]):
    """Validates each connection on first use, so that only the platforms in use are imported."""

    def __init__(self, dumped: dict[str, dict[str, Any]]) -> None:
        self._dumped = dumped
        self._restored: dict[str, ConnectionSettings] = {}

    def __getitem__(self, name: str) -> ConnectionSettings:
        if name not in self._restored:
            fields = self._dumped[name]
            self._restored[name] = load_platform(fields["platform"]).settings.model_validate(fields)
        return self._restored[name]

    def __contains__(self, name: object) -> bool:
        return name in self._dumped

    def __iter__(self) -> Iterator[str]:
        return iter(self._dumped)

    def __len__(self) -> int:
        return len(self._dumped)
