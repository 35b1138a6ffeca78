"""Single writes to one policy. Each is followed by a read, since a 2xx reply proves nothing."""

from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from typing import Any

from grantkeeper.model.entries import Nature
from grantkeeper.model.errors import PlatformError, Unavailable
from grantkeeper.platforms.fmc.client import BadRequest, NotFound
from grantkeeper.platforms.fmc.shapes import Json

from .entries import Place, nature_of
from .snapshot import LiveCategory, LiveRule, PolicyReader, Snapshot
from .spec import DEFAULT, RULE, Spec, by_id

SETTLE_SECONDS = 2.0  # FMC may go on listing rules for a moment after a bulk delete
_SWITCH = ("type", "name", "action", "enabled")
_OWN_INDEXES = "indexes_skip_inherited"


def _changed_meanwhile() -> Unavailable:
    message = "someone else changed the policy during the repair; it is read again"
    return Unavailable(message, "policy_changed")


class PolicyEditor:
    """Sends single writes to one policy, and keeps `snapshot` up to date."""

    def __init__(self, reader: PolicyReader, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self._client = reader.client
        self._reader = reader
        self._has_recounted = False

    def delete_rules(self, rows: Sequence[LiveRule], last: bool) -> None:
        """After the `last` write of a repair, the engine's own read is enough."""
        with suppress(NotFound):
            if len(rows) == 1:
                self._client.write("DELETE", self._reader.path("accessrules", rows[0].id))
            else:
                query = {"bulk": "true", "filter": "ids:" + ",".join(row.id for row in rows)}
                self._client.write("DELETE", self._reader.path("accessrules"), query)
                self._client.link.clock.sleep(SETTLE_SECONDS)
        if not last:
            self._reread({row.name for row in rows})

    def add_rules(self, bodies: Sequence[Json], place: Place, above: LiveRule | None) -> BadRequest | None:
        query: dict[str, Any] = {"category": place.category} if place.category else {"section": place.section}
        if above:
            query["insertBefore"] = self._index(above)
        return self._send_rules("POST", bodies, query, {body["name"] for body in bodies})

    def replace_rules(self, rows: Sequence[LiveRule], bodies: Sequence[Json]) -> BadRequest | None:
        """Where FMC can, a rule is switched on or off without risking its references again."""
        pairs = list(zip(rows, bodies, strict=True))
        names = {name for row, body in pairs for name in (row.name, body["name"])}
        same = all(
            by_id(RULE.read(body | {"enabled": row.spec["enabled"]})) == row.content for row, body in pairs
        )
        if same and self._updates_partially():
            switches = [{"id": row.id} | {name: body[name] for name in _SWITCH} for row, body in pairs]
            return self._send_rules("PUT", switches, {"partialUpdate": "true"}, names)
        return self._send_rules("PUT", [body | {"id": row.id} for row, body in pairs], {}, names)

    def add_category(self, name: str, section: str, above: LiveRule | None) -> None:
        query: dict[str, Any] = {"section": section}
        if above and above.place.category:
            query = {"aboveCategory": above.place.category}
        elif above:
            # Between two sections, only `insertAfter` means the later one.
            index = self._index(above)
            query = {"insertAfter": index - 1} if index > 1 else {"insertBefore": 1}
        may_recount = query.keys() & {"insertAfter", "insertBefore"} and not self._has_recounted
        try:
            body = {"name": name, "type": "Category"}
            self._client.write("POST", self._reader.path("categories"), query, body)
        except BadRequest:
            if not (may_recount and self.count_the_other_way()):
                raise
        self.snapshot = replace(self.snapshot, categories=self._reader.categories(self.snapshot.rows))
        if may_recount and any(
            c.name == name and c.section not in (None, section) for c in self.snapshot.categories
        ):
            self.count_the_other_way()

    def delete_category(self, category: LiveCategory) -> None:
        with suppress(NotFound):
            self._client.write("DELETE", self._reader.path("categories", category.id))
        self._reread(set())
        self.snapshot = replace(self.snapshot, categories=self._reader.categories(self.snapshot.rows))

    def set_default(self, spec: Spec) -> None:
        body = DEFAULT.write(spec) | {"id": self.snapshot.default_id}
        if self._reader.default_lacks_syslog_flag and "syslogConfig" in body:
            body.pop("enableSyslog", None)
        self._client.write("PUT", self._reader.path("defaultactions", body["id"]), body=body)
        self.snapshot = replace(self.snapshot, default=self._reader.default_action()[0])

    def count_the_other_way(self) -> bool:
        """Whether a child policy's indexes count inherited rules is not documented, so it is learnt."""
        self._has_recounted = True
        if self._inherited_above:
            self._client.link.notes[_OWN_INDEXES] = not self._client.link.notes.get(_OWN_INDEXES)
        return bool(self._inherited_above)

    def _updates_partially(self) -> bool:
        """Only when the version says so: a partial body taken for a whole one would match anything."""
        return (self._client.release() or (0, 0)) >= (7, 3)

    @property
    def _inherited_above(self) -> int:
        return self.snapshot.own[0].index - 1 if self.snapshot.own else 0

    def _index(self, row: LiveRule) -> int:
        return row.index - (self._inherited_above if self._client.link.notes.get(_OWN_INDEXES) else 0)

    def _send_rules(
        self, method: str, bodies: Sequence[Json], query: Json, names: Set[str]
    ) -> BadRequest | None:
        """Returns FMC's objection, if any. Part of the batch may have been stored all the same."""
        rejection = None
        try:
            if len(bodies) > 1:
                self._client.write(method, self._reader.path("accessrules"), query | {"bulk": "true"}, bodies)
            else:
                id = [bodies[0]["id"]] if method == "PUT" else []
                self._client.write(method, self._reader.path("accessrules", *id), query, bodies[0])
        except NotFound:
            raise _changed_meanwhile() from None
        except BadRequest as error:
            rejection = error
        self._reread(set() if rejection and len(bodies) == 1 else names)
        disabled = {body["name"] for body in bodies if not body["enabled"]}
        if any(
            row.name in disabled and nature_of(row.spec) is Nature.RESTRICTION for row in self.snapshot.own
        ):
            raise _changed_meanwhile()
        lost = min({body["name"] for body in bodies} - {row.name for row in self.snapshot.own}, default=None)
        if lost and not rejection:
            message = f"FMC accepted `{lost}` but does not list it; look for whatever deletes or renames it"
            raise PlatformError("write_not_stored", message, entries=(lost,))
        return rejection

    def _reread(self, written: Set[str]) -> None:
        """Only the core may judge what someone else did: it might be an emergency block."""

        def others(rows: Iterable[LiveRule]) -> list[object]:
            return [(row.id, row.name, row.content) for row in rows if row.name not in written]

        rows = self._reader.rules()
        if others(rows) != others(self.snapshot.rows):
            raise _changed_meanwhile()
        sections = {row.place.category: row.place.section for row in rows if row.inherited_from is None}
        categories = [replace(c, section=sections.get(c.name, c.section)) for c in self.snapshot.categories]
        self.snapshot = replace(self.snapshot, rows=rows, categories=categories)
