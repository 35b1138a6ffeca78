"""Reports published targets that two connections both manage. Their documents stay in force."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from grantkeeper.engine.catalog.cache import CatalogCache
from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.catalog.routes import Routes
from grantkeeper.engine.ports import Ports
from grantkeeper.engine.state import ConnectionState
from grantkeeper.estate.overlap import ADVICE, twins
from grantkeeper.model.findings import Finding
from grantkeeper.model.settings import ConnectionSettings
from grantkeeper.model.text import plural


def shared_target_finding(ports: Ports, connections: Mapping[str, ConnectionSettings]) -> Finding | None:
    """Reads nothing unless two connections name one platform."""
    shared: set[tuple[str, ...]] = set()
    for group in twins(connections):
        managers: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for name in group:
            for identity, target in _identities(ports, name):
                managers[identity][name] = f"`{name}/{target}`"
        shared.update(tuple(found.values()) for found in managers.values() if len(found) > 1)
    if not shared:
        return None
    more = f" (and {plural(len(shared) - 1, 'more target')} likewise)" if len(shared) > 1 else ""
    return Finding(
        "shared_target",
        f"{' and '.join(min(shared))} are one object under connections that name the same platform{more}. "
        f"Each document is in force, so they may undo each other's writes; {ADVICE}",
    )


def _identities(ports: Ports, connection: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each target under its name, and under its platform id, which also finds one that is spelt two ways."""
    state = ConnectionState.model_validate_json(ports.table.connection_state(connection) or b"{}")
    cache = CatalogCache(ports.bucket, connection)
    catalog, routes = cache.load(Catalog, state.catalog), cache.load(Routes, state.routes)
    for target in catalog.documents if catalog else ():
        yield (target,), target
        if routes and (platform_id := routes.ids.get(target)):
            yield (target.partition("/")[0], platform_id), target
