"""What any work on a connection is given once the worker holds its lease."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from grantkeeper.engine.bindings import Bindings, bind, bind_before_deleting
from grantkeeper.engine.catalog.cache import CatalogCache
from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.catalog.documents import Documents
from grantkeeper.engine.catalog.routes import Routes
from grantkeeper.engine.controls import Control, Controls, ControlType
from grantkeeper.engine.lease import LeaseKeeper
from grantkeeper.engine.messages import Message
from grantkeeper.engine.people import team_users, with_users
from grantkeeper.engine.planner import Planner
from grantkeeper.engine.ports import Ports
from grantkeeper.engine.records import RequestReply, reply_key
from grantkeeper.engine.state import ConnectionState, existing_states
from grantkeeper.model.reports import Status


@dataclass
class Prefetched:
    """What step 1 read under the lease while it checked the documents. What it lacks is read when needed."""

    controls: Controls | None = None
    bindings: Bindings | None = None  # of those controls
    states: dict[str, bytes | None] = field(default_factory=dict)  # None if the target has none


@dataclass(frozen=True)
class Context:
    """One message, with the lease and the state of its connection."""

    ports: Ports
    message: Message
    keeper: LeaseKeeper
    state: ConnectionState
    cache: CatalogCache
    counts: Counter[str] = field(default_factory=Counter)  # for metrics
    ahead: Prefetched = field(default_factory=Prefetched)

    @property
    def connection(self) -> str:
        return self.message.connection

    @property
    def missed_messages(self) -> bool:
        """Whether a message was dropped since the last pass, so that anything may have changed."""
        return self.keeper.lease.missed > 0

    def now(self) -> float:
        return self.ports.clock.now()

    def routes(self) -> Routes:
        """If their cache is gone, the targets' stored ids stand in, so that a rename is still followed."""
        if cached := self.cache.load(Routes, self.state.routes):
            return cached
        states = existing_states(self.ports.table, self.connection)
        read = {t: s for t, s in states.items() if s.report and s.report.status is not Status.UNREADABLE}
        servers = {(state.endpoint, state.memory.instance) for state in read.values() if state.endpoint}
        if len(servers) != 1:
            return Routes()
        ids = {target: state.memory.platform_id for target, state in read.items() if state.memory.platform_id}
        return Routes(unread=ids, instance=servers.pop()[1])

    def planner(self, catalog: Catalog, documents: Documents, routes: Routes) -> Planner:
        controls, people = self.ahead.controls or self.ports.table.controls(), catalog.estate.people
        for block in (blocks := self.blocks(controls)):
            users = team_users(block.subject, catalog.estate.people, catalog.shared.persons, blocks)
            people = with_users(people, block.subject, users.get(self.connection, ()))
        bindings = bind(
            self.ports.bucket, self.ports.table, controls.current, self.now(), self.ahead.bindings
        )
        self.cache.controls = controls.current
        return Planner(
            self.connection,
            catalog.settings,
            documents,
            self.ports.clock,
            routes,
            controls,
            people,
            self.state.last_deletion,
            bindings=bindings,
            endpoints=catalog.endpoints(self.ports.bucket) if bindings else {},
        )

    def blocks(self, controls: Controls) -> list[Control]:
        return [one for one in controls.current if one.type is ControlType.BLOCK and one.active(self.now())]

    def bind_controls(self, targets: Sequence[str] | None = None) -> None:
        """Call it before the state of these targets, or of all, is lost: controls follow the ids in it."""
        bind_before_deleting(self.ports.bucket, self.ports.table, self.connection, targets, self.now())

    def answer(self, reply: RequestReply) -> None:
        """Replies to the command that sent the message, if one did."""
        if request := self.message.request:
            self.ports.bucket.put(reply_key(request, self.message.part), reply.model_dump_json().encode())
