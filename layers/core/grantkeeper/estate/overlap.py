"""Finds targets that two documents or two connections would both manage, each undoing the other's writes."""

import ipaddress
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from grantkeeper.estate.types import Problem
from grantkeeper.model.settings import ConnectionSettings

ADVICE = "keep one document or, if their credentials reach different tenants, give each a `tenant_label`"


def duplicate_targets(declared: Iterable[tuple[str, str, int]]) -> list[Problem]:
    """Reports each document whose target has another document too. Takes (target, path, line) triples."""
    places: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for target, path, line in declared:
        places[target].append((path, line))
    problems = []
    for target, found in places.items():
        if len(found) > 1:
            for index, (path, line) in enumerate(found):
                other_path, other_line = found[0 if index else 1]
                message = f"`{target}` also has a document at {other_path}:{other_line}; keep one of them"
                problems.append(Problem(path, line, message, target=target))
    return problems


def twins(connections: Mapping[str, ConnectionSettings]) -> list[list[str]]:
    """The groups of connections that name one tenant of one server."""
    groups: dict[Hashable, list[str]] = defaultdict(list)
    for name, settings in connections.items():
        groups[_identity(settings)].append(name)
    return [sorted(names) for names in groups.values() if len(names) > 1]


def twins_of(connections: Mapping[str, ConnectionSettings], name: str) -> list[str]:
    return [other for group in twins(connections) if name in group for other in group if other != name]


def shared_targets(
    connections: Mapping[str, ConnectionSettings], targets: Mapping[str, Iterable[str]]
) -> Iterator[tuple[str, str, str]]:
    """Yields (connection, its twin, target), from both sides. `targets` is by connection."""
    for name, own in targets.items():
        for other in twins_of(connections, name):
            yield from ((name, other, target) for target in sorted({*own} & {*targets.get(other, ())}))


def _identity(settings: ConnectionSettings) -> Hashable:
    """A platform's own required settings count as part of the address, as Harness's `account` is."""
    own = type(settings).model_fields
    required = {
        name for name in own.keys() - ConnectionSettings.model_fields.keys() if own[name].is_required()
    }
    parts = urlsplit(settings.url)
    return (
        settings.platform,
        _host(settings.url),
        parts.port or (443 if parts.scheme == "https" else 80),
        settings.api_path(),
        settings.model_dump_json(include={*required, "tenant_label"}),
    )


def _host(url: str) -> str:
    host = (urlsplit(url).hostname or "").rstrip(".")
    with suppress(ValueError):
        host = str(ipaddress.ip_address(host))
    with suppress(UnicodeError):
        host = host.encode("idna").decode()
    return "localhost" if host in ("127.0.0.1", "::1") else host
