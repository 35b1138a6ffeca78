"""Reads access policies as entries, and begins their repairs and deployments."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from grantkeeper.model.contract import Found, Observation, Reading, Repair, Step, Unreadable, Wanted
from grantkeeper.model.entries import Entry, Nature
from grantkeeper.model.errors import NotResolved, PlatformError, Throttled, Unavailable
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.model.watch import CannotSee
from grantkeeper.platforms.fmc import events
from grantkeeper.platforms.fmc.client import NotFound, RequestRefused
from grantkeeper.platforms.fmc.connector import FmcConnector
from grantkeeper.platforms.fmc.deployment import owe_deployment
from grantkeeper.platforms.fmc.directory import Directory, ObjectTypes
from grantkeeper.platforms.fmc.inventory import VIEW_OBJECTS
from grantkeeper.platforms.fmc.shapes import Json, identity
from grantkeeper.platforms.handlers import Handler
from grantkeeper.platforms.names import only_match, renamed

from .attempts import Attempts
from .deployment import PolicyDeployment
from .document import AccessPolicy, default_field
from .editor import PolicyEditor
from .entries import (
    TEMPORARY,
    Place,
    barrier_entry,
    category_entry,
    is_interactive,
    renaming_entry,
    rule_entry,
    rule_key,
    setting_entry,
    temporary_stem,
)
from .fields import DEFAULT_FIELDS
from .kind import AccessPolicyKind
from .reached import targets_reached, undeclared_note
from .repair import PolicyRepair
from .snapshot import LiveRule, PolicyReader, Snapshot
from .spec import (
    DEFAULT,
    DEFAULT_SET,
    RULE,
    Spec,
    by_id,
    is_default_set,
    references,
    sends_only_file_events,
    with_references,
)
from .stand_ins import StandIns


@dataclass(frozen=True)
class PolicyContext:
    """What a read leaves for the Kind and for the writes, as `Observation.context`."""

    reader: PolicyReader
    snapshot: Snapshot
    lock: Finding | None
    deployable: bool  # some device was ready for a deployment
    nameable: frozenset[object]  # the identity of each object that `import` may write by name
    stand_ins: StandIns


class AccessPolicyHandler(Handler[FmcConnector]):
    """Reads, repairs and deploys access policies."""

    kind = AccessPolicyKind()

    def observe(self, wanted: Wanted, directory: Directory) -> Reading:
        document: AccessPolicy = wanted.document
        client, objects = self.connector.client, self.connector.objects
        domain = directory.domain_id(document.domain)
        policy = _find_policy(directory, domain, wanted)
        client.require_supported()
        reader = PolicyReader(client, domain, policy["id"], {rule.name for rule in document.rules})
        events.note_policy(client, domain, reader.id, document.name)
        try:
            snapshot = reader.read()
        except Throttled:
            raise
        except Unavailable as error:  # FMC has just answered, so one heavy policy need not stop the others
            return Unreadable(wanted.target, error.finding)
        specs = [snapshot.default, *(row.spec for row in snapshot.own)]
        used = [pair for spec in specs for pair in references(spec)]
        in_use = defaultdict(list)
        for one in {identity(one): one for _, one in used}.values():
            in_use[one["id"]].append(one)
        declared, unresolved = _declared(document, partial(objects.resolve, domain, in_use))
        stand_ins = StandIns(client.link, reader.id)
        live = _live(snapshot, declared, stand_ins)
        live = live if document.authoritative else _with_changed_stand_ins(live, declared)
        seen = Observation(
            wanted.target, document, reader.id, live, declared, unresolved, instance=client.instance()
        )
        status, lock = PolicyDeployment(directory, reader, seen).status(), self._lock(policy)
        findings = [*_findings(document, reader, snapshot, declared), *status.findings, *filter(None, [lock])]
        if not wanted.importing:
            findings += undeclared_note(directory, document.domain, [one for _, one in used])
        if policy["name"] != document.name:
            findings.append(renamed("access policy", document.name, policy["name"]))
            seen = replace(
                seen, alias=self.kind.target_id(document.model_copy(update={"name": policy["name"]}))
            )
        # `import` reads with an empty document. Other reads need not list objects that no document names.
        exported = () if document.rules else used
        nameable = frozenset(
            identity(one) for types, one in exported if objects.is_nameable(domain, types, one)
        )
        context = PolicyContext(reader, snapshot, lock, bool(status.ready), nameable, stand_ins)
        return replace(seen, findings=findings, recheck_in=status.recheck_in, context=context)

    def isolates(self, error: PlatformError) -> bool:
        return isinstance(error, NotResolved | RequestRefused)

    def discover(self) -> Iterator[Found]:
        return filter(None, self.discover_from({}))

    def discover_from(self, cursor: dict[str, Any]) -> Iterator[Found | None]:
        """Each domain costs a request. The cursor holds the last one that was listed."""
        client = self.connector.client
        for path, domain in sorted(client.domains(fresh="after" not in cursor).items()):
            if path > cursor.get("after", ""):
                for row in Directory(client).policies(domain):
                    yield Found.of(self.kind, row["id"], name=row["name"], domain=path, rules=())
                cursor["after"] = path
                yield None

    def needed_by(self, found: Sequence[Found]) -> Iterator[Found]:
        client, named = self.connector.client, []
        directory = Directory(client)
        try:
            for policy in found:
                domain = directory.domain_id(cast(AccessPolicy, policy.document).domain)
                rules = PolicyReader(client, domain, policy.platform_id).rules()
                named.append((domain, [one for rule in rules for _, one in references(rule.spec)]))
            yield from targets_reached(directory, named)
        except RequestRefused as refusal:
            raise CannotSee(f"the objects that they reach cannot be read: {refusal}", VIEW_OBJECTS) from None

    def steps(self, repair: Repair) -> Iterator[Step]:
        context: PolicyContext = repair.observation.context
        if context.lock:
            raise PlatformError(context.lock.code, context.lock.message)
        removed = [change.entry.label for change in repair.changes if change.after is None]
        owe_deployment(self.connector.client, context.reader.id, removed)
        attempts = Attempts(self.connector.client.link, context.reader.id)
        editor = PolicyEditor(context.reader, context.snapshot)
        yield from PolicyRepair(editor, attempts, context.stand_ins, repair).steps()
        attempts.forget()

    def finish(self, observation: Observation) -> Iterator[Step]:
        context: PolicyContext = observation.context
        if context.deployable:
            # Others may have saved since the verifying read, and we may have begun on another policy.
            deployment = PolicyDeployment(Directory(self.connector.client), context.reader, observation)
            if (ready := deployment.status().ready) and context.reader.read() == context.snapshot:
                yield partial(deployment.start, ready)

    def _lock(self, policy: Json) -> Finding | None:
        lock = policy["metadata"].get("lockingStatus", {})
        holder = lock.get("metadata", {}).get("lockedByUser", {}).get("name", "another user")
        if lock.get("status") != "LOCKED" or self.connector.actor_name(holder) is None:
            return None
        message = f"writes are blocked by {holder}, who must unlock the policy"
        return Finding("policy_locked", message, Severity.NOTE)


def _find_policy(directory: Directory, domain: str, wanted: Wanted) -> Json:
    """The policy of that name. If there is none, the one that had it when it was last read."""
    client, name, known_id, known = directory.client, wanted.document.name, wanted.known_id, {}
    with suppress(NotFound):
        known = client.get(PolicyReader(client, domain, known_id).path()) if known_id else {}
    if known.get("name") == name:
        return known
    named = [policy for policy in directory.policies(domain, name=name) if policy["name"] == name]
    if known and not named and wanted.known_instance in ("", client.instance()):
        return known
    others = () if named else [policy["name"] for policy in directory.policies(domain)]
    id = only_match("access policy", name, named, others, code="policy")["id"]
    return client.get(PolicyReader(client, domain, id).path())


def _declared(
    document: AccessPolicy, resolve: Callable[[ObjectTypes, Json], Json]
) -> tuple[list[Entry], list[Finding]]:
    declared = [
        replace(category_entry(one.name, one.section.value), reason=one.reason) for one in document.categories
    ]
    unresolved = []

    def resolved(label: str, given: Spec) -> Spec | None:
        try:
            built_in = is_default_set(given.get("variable_set", {}))  # it need not be listed under that name
            rest = {name: value for name, value in given.items() if name != "variable_set" or not built_in}
            return with_references(rest, resolve) | ({"variable_set": DEFAULT_SET} if built_in else {})
        except NotResolved as error:
            unresolved.append(Finding(error.code, f"`{label}`: {error}", entries=(label,)))
            return None

    for rule in document.rules:
        if spec := resolved(rule.name, rule.given()):
            place, spec = Place(document.section_of(rule), rule.category_name), RULE.canonical(spec)
            entry = rule_entry(rule_key(rule.name), rule.name, place, spec, rule.description, rule.expires_at)
            declared.append(replace(entry, reason=rule.reason))
    declared += [barrier_entry(entry) for entry in declared if is_interactive(entry)]
    if default := resolved(default_field("action"), document.given_default()):
        declared += [setting_entry(name, DEFAULT.canonical(default)) for name in default]
    return declared, unresolved


def _live(snapshot: Snapshot, declared: Sequence[Entry], stand_ins: StandIns) -> list[Entry]:
    wanted = {entry.key: entry for entry in declared}
    live = list(_live_rules(snapshot, wanted, stand_ins))
    # One that is declared as a plain block goes on blocking, so there is nothing to hold.
    plain = {entry.key for entry in declared if entry.nature is Nature.RESTRICTION}
    interactive = [entry for entry in live if is_interactive(entry) and not entry.scaffolding]
    live += [barrier_entry(entry) for entry in interactive if entry.key not in plain]
    for category in snapshot.categories:
        entry = category_entry(category.name, category.section or "default")
        live.append(entry if category.section else wanted.get(entry.key, entry))
    live += [setting_entry(name, snapshot.default) for name in DEFAULT_FIELDS]
    return [_told_apart(entry, wanted.get(entry.key)) for entry in live]


def _with_changed_stand_ins(live: Sequence[Entry], declared: Sequence[Entry]) -> list[Entry]:
    """A declared rule's stand-in stays ours when someone changes it, or it would be left as unmanaged."""
    stems = {temporary_stem(entry.key) for entry in declared}
    return [
        replace(entry, scaffolding=True)
        if (name := TEMPORARY.fullmatch(entry.label)) and name[1] in stems
        else entry
        for entry in live
    ]


def _live_rules(snapshot: Snapshot, wanted: Mapping[str, Entry], stand_ins: StandIns) -> Iterator[Entry]:
    """A stand-in of ours is scaffolding. Once the old rule has gone it is the rule, but for its name."""
    present = {row.key for row in snapshot.rows}
    absent = {temporary_stem(key): entry for key, entry in wanted.items() if key not in present}
    for row in snapshot.rows:
        stem = stand_ins.stem_of(row) if row.inherited_from is None else None
        if stem is None:
            yield _live_rule(row)
        elif rule := absent.pop(stem, None):
            yield rule_entry(rule.key, rule.label, row.place, row.spec)
            yield renaming_entry(row.key, row.name)
        else:
            yield replace(_live_rule(row), scaffolding=True)


def _live_rule(row: LiveRule) -> Entry:
    entry = rule_entry(row.key, row.name, row.place, row.spec)
    if row.inherited_from is None:
        return entry
    label, why = f"{row.inherited_from}/{row.name}", f"inherited from {row.inherited_from}"
    return replace(entry, label=label, protection=why, ranked=False, scaffolding=False)


def _told_apart(live: Entry, declared: Entry | None) -> Entry:
    """Makes a difference show that values hide: another object of the same name, or file events not sent.

    Those events are compared only when the document asks for them.
    """
    if declared is None or live.value != declared.value or live.detail == declared.detail:
        return live
    spec, wanted, events_sent = live.detail["spec"], declared.detail["spec"], {"send_events_to_fmc": True}
    if sends_only_file_events(wanted) and not sends_only_file_events(spec):
        return replace(live, value=live.value | {"send_events_to_fmc": False})
    if by_id(spec | events_sent) == by_id(wanted | events_sent):
        return live
    return replace(live, value=live.value | {"object_ids": sorted(one["id"] for _, one in references(spec))})


def _findings(
    document: AccessPolicy, reader: PolicyReader, snapshot: Snapshot, declared: Sequence[Entry]
) -> Iterator[Finding]:
    if document.default_action == "INHERIT_FROM_PARENT" and not reader.parent:
        message = "the policy has no parent to inherit a default action from; choose another `default_action`"
        yield Finding("no_parent_policy", message, Severity.REFUSAL, (default_field("action"),))
    specs = {entry.key: entry.detail["spec"] for entry in declared if entry.in_order}
    known = {key: spec.get("other_fields") for key, spec in specs.items()}
    for row in snapshot.own:
        if row.unkept_logging and row.key in specs and row.content != by_id(specs[row.key]):
            yield Finding("logging_not_kept", row.logging_warning, Severity.NOTE, (row.name,))
        if (other := row.spec.get("other_fields")) and known.get(row.key, other) != other:
            message = (
                f"`{row.name}` has settings that its document lacks and that have no field of their own; "
                f"to keep them, declare `other_fields: '{other}'`"
            )
            yield Finding("unmodelled_condition", message, Severity.NOTE, (row.name,))
