"""Lets a deleted document account for what we wrote by it, until the watch has read that."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.catalog.routes import Routes
from grantkeeper.engine.context import Context
from grantkeeper.engine.planner import Planner
from grantkeeper.engine.state import FormerCatalog
from grantkeeper.engine.watch.governance import Governed, governed
from grantkeeper.model.contract import Reader
from grantkeeper.planning.watch import Difference

# On a connection whose watch never comes to rest, these limit how long a deleted document counts.
MOST_KEPT, KEPT_SECONDS = 3, 3600


class FormerDocuments:
    """The catalogs that were in force before the latest deletions, which the bucket still has by version."""

    def __init__(self, context: Context, planner: Planner) -> None:
        self._context, self._planner, self._state = context, planner, context.state.watch
        now = context.now()
        self._state.former = [one for one in self._state.former if 0 <= now - one.until < KEPT_SECONDS]

    def keep(self, former: FormerCatalog) -> None:
        self._state.former = [*self._state.former, former][-MOST_KEPT:]

    def declared(self, reader: Reader, changes: Sequence[Difference]) -> dict[str, Governed]:
        """The verdict for each change that is exactly what one of those documents asked for."""
        table, lifted = self._context.ports.table, self._state.lifted
        return {
            key: verdict
            for planner in (self._planners if changes else ())
            for key, verdict in governed(planner, reader, table, changes, lifted).items()
            if verdict is Governed.DECLARED
        }

    @cached_property
    def _planners(self) -> list[Planner]:
        cache, planners = self._context.cache, []
        for former in self._state.former:
            catalog, routes = cache.load(Catalog, former.catalog), cache.load(Routes, former.routes)
            if catalog and routes:  # a read changes the routes, which may be the present ones too
                documents, routes = catalog.documents, routes.model_copy(deep=True)
                planners.append(replace(self._planner, documents=documents, routes=routes))
        return planners
