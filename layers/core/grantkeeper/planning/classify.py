"""Decides for each entry whether it is placed as declared, kept as it is, or removed."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Change, Entry, Nature
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.model.reports import Cause, Holder, KeptReport, Reason
from grantkeeper.model.text import digest, matches_any
from grantkeeper.planning.diff import change
from grantkeeper.planning.inputs import ADDITION_FAILED, PlanInputs, TargetRead, lifting, outcome


@dataclass(frozen=True, slots=True)
class Facts:
    """What the rules below look up."""

    read: TargetRead
    live: Mapping[str, Entry]
    declared: Mapping[str, Entry]  # without those that another document decides
    incumbents: Mapping[str, Entry]  # as remembered
    newcomers: Set[str]
    backdated: Set[str]  # see `Baseline.backdated`
    unresolved: bool  # a declared entry names something unknown, or the platform refused to add it
    may_be_misspelt: bool  # the same, unless the additions merely kept failing, or cannot be made yet
    removes_nothing: bool  # it is a catch-all, and a document of the connection is invalid


@dataclass(frozen=True, slots=True)
class Classification:
    """The decision on every entry. A live entry that is neither placed nor kept is to be removed."""

    facts: Facts
    placed: Sequence[Entry]  # declared entries that go into the goal, in the document's order
    kept: Mapping[str, KeptReport]  # entries that stay as they are, present or absent
    revoked: Mapping[str, Cause]  # grants that are removed whatever the limits say
    held: Sequence[tuple[Change, Holder]]  # the changes that the entries kept as `held` are waiting for
    findings: Sequence[Finding]

    def leaves_alone(self, key: str) -> bool:
        """Whether the entry is not ours to manage at all."""
        return key in self.kept and self.kept[key].reason in (Reason.PROTECTED, Reason.UNMANAGED)


@dataclass(frozen=True, slots=True)
class _Keep:
    """The entry stays as it is. With a `holder`, its change is shown as waiting."""

    reason: Reason
    detail: str = ""
    holder: Holder | None = None


# A rule keeps the entry, revokes it for a cause, or (None) lets it be repaired within the limits.
_Decision = _Keep | Cause | None


def classify(read: TargetRead, newcomers: Set[str], backdated: Set[str]) -> Classification:
    facts, observation = _facts(read, newcomers, backdated), read.observation
    live = facts.live
    revoked = {key: why for key, entry in facts.declared.items() if (why := _withdrawn(facts, entry))}
    wanted = {
        key: entry for key, entry in facts.declared.items() if key not in revoked and key not in backdated
    }
    findings = [*observation.unresolved, *observation.findings]
    findings += (_decided_elsewhere(e) for e in observation.declared if e.claimed_by and e.key not in live)

    differing = [e for key, e in live.items() if key not in wanted or wanted[key].value != e.value]
    decisions = [(entry, _rule_for_live(facts, entry, wanted.get(entry.key))) for entry in differing]
    decisions += ((e, _rule_for_missing(facts, e)) for key, e in wanted.items() if key not in live)

    kept, held = {}, []
    for entry, decision in decisions:
        key = entry.key
        if isinstance(decision, Cause):
            revoked[key] = decision
        elif decision:
            if decision.holder:
                held.append((change(read.kind, live.get(key), wanted.get(key)), decision.holder))
            label = wanted.get(key, entry).label if decision.holder else entry.label
            kept[key] = KeptReport(
                entry=label, reason=decision.reason, detail=decision.detail, claimed_by=entry.claimed_by
            )
            if decision.reason is Reason.PROTECTED and (key in facts.declared or read.inputs.blocks(entry)):
                findings.append(_cannot_change(entry, decision.detail))
    placed = [entry for key, entry in wanted.items() if key not in kept]
    return Classification(facts, placed, kept, revoked, held, findings)


def protection(entry: Entry, inputs: PlanInputs) -> str | None:
    """Why a live entry must never be changed, if it must not."""
    if entry.protection or not inputs.protect:
        return entry.protection
    return "matched by `protect`" if matches_any(inputs.protect, entry.names) else None


def _facts(read: TargetRead, newcomers: Set[str], backdated: Set[str]) -> Facts:
    observation = read.observation
    live = {entry.key: entry for entry in observation.live}
    refusals = {why.code for key, why in read.inputs.refused.items() if key not in live}
    has_unknown_name = any(finding.severity is not Severity.DRIFT for finding in observation.unresolved)
    return Facts(
        read,
        live,
        declared={entry.key: entry for entry in observation.declared if not entry.claimed_by},
        incumbents={entry.key: entry for entry in read.memory.incumbents},
        newcomers=newcomers,
        backdated=backdated,
        unresolved=bool(observation.unresolved or refusals),
        may_be_misspelt=has_unknown_name or bool(refusals - {ADDITION_FAILED}),
        removes_nothing=read.inputs.any_invalid and read.kind.is_catch_all(observation.document),
    )


def _withdrawn(facts: Facts, declared: Entry) -> Cause | None:
    """Why a declared grant no longer counts as declared, and goes whatever the limits say."""
    inputs = facts.read.inputs
    if not declared.can_be_revoked:
        return None
    if inputs.blocks(declared):
        return Cause.BLOCKED
    return Cause.EXPIRED if inputs.has_expired(declared) and declared.key not in facts.backdated else None


def _rule_for_missing(facts: Facts, wanted: Entry) -> _Decision:
    if wanted.key in facts.read.inputs.refused:
        return _Keep(Reason.HELD, "the platform refused it", Holder.UNRESOLVED)
    if wanted.key in facts.incumbents and facts.read.inputs.allows(wanted):
        return _Keep(Reason.ALLOWED, "it may stay absent")
    return None


def _rule_for_live(facts: Facts, live: Entry, wanted: Entry | None) -> _Decision:
    """For an entry that is undeclared or differs from `wanted`. The first rule that applies decides."""
    inputs = facts.read.inputs
    if live.nature is Nature.SETTING and wanted is None:
        return _Keep(Reason.UNMANAGED)
    if why := protection(live, inputs):
        return _Keep(Reason.PROTECTED, why)
    if live.claimed_by:
        return _Keep(Reason.UNMANAGED, f"decided by {live.claimed_by}")
    if live.key in inputs.refused:
        return _Keep(Reason.HELD, "the platform refused the change", Holder.UNRESOLVED)
    if wanted is None and inputs.blocks(live):
        is_restriction = live.nature is Nature.RESTRICTION
        return _Keep(Reason.HELD, "it restricts someone who is blocked") if is_restriction else Cause.BLOCKED
    if inputs.allows(live):
        return _Keep(Reason.ALLOWED)
    if live.scaffolding and wanted is None:  # our own temporary entry
        return None
    if live.key not in facts.declared and (why := _unmanaged(facts.read, live)):
        return _Keep(Reason.UNMANAGED, why)
    if _is_someone_elses_restriction(facts.read, live, wanted):
        # In `tighten` an approval would not help, since that mode never lifts a restriction.
        holder = Holder.MODE if inputs.mode is Mode.TIGHTEN else Holder.RESTRICTION
        return _Keep(Reason.HELD, "a restriction that someone else made", holder)
    is_declared = live.key in facts.declared and live.key not in facts.backdated
    return None if is_declared else _rule_for_undeclared(facts, live)


def _rule_for_undeclared(facts: Facts, live: Entry) -> _Decision:
    """The last rules, for an undeclared entry that nothing above keeps."""
    key, read = live.key, facts.read
    if key in facts.incumbents and read.inputs.has_expired(facts.incumbents[key]):
        return Cause.EXPIRED
    if key in read.memory.excused and live.nature is not Nature.RESTRICTION:
        return Cause.ALLOW_ENDED
    # Removing a newcomer only restores what was there, so `tighten` may do that.
    if live.masks and read.inputs.mode is Mode.TIGHTEN and key not in facts.newcomers:
        return _Keep(Reason.HELD, "its removal would uncover other access", Holder.MODE)
    if live.doubt and key in facts.newcomers and outcome(key, None) not in read.memory.released:
        return _Keep(Reason.HELD, live.doubt, Holder.RESTRICTION)  # the holder that an approval releases
    if facts.removes_nothing:
        return _Keep(Reason.HELD, "an invalid document may be the one that declares it", Holder.UNRESOLVED)
    if facts.unresolved and key not in facts.newcomers:
        return _Keep(Reason.HELD, "it may be the unresolved entry, spelt another way", Holder.UNRESOLVED)
    return None


def _unmanaged(read: TargetRead, live: Entry) -> str | None:
    document = read.observation.document
    if document.ignore and matches_any(document.ignore, live.names):
        return "matched by `ignore`"
    if not document.authoritative and live.key not in read.memory.owned:
        return "the document is not authoritative"
    return None


def _is_someone_elses_restriction(read: TargetRead, live: Entry, wanted: Entry | None) -> bool:
    """Such a restriction may be an emergency block, so only an approval or `lift_restrictions` lifts it."""
    if live.nature is not Nature.RESTRICTION or (wanted and wanted.nature is Nature.RESTRICTION):
        return False
    if read.observation.document.lift_restrictions or read.memory.owned.get(live.key) == digest(live.value):
        return False
    if read.memory.is_withheld(live):
        return False
    halfway = wanted is not None and read.kind.is_halfway(live, wanted)  # a step of our own write
    return (outcome(live.key, wanted) if halfway else lifting(live, wanted)) not in read.memory.released


def _decided_elsewhere(declared: Entry) -> Finding:
    message = f"`{declared.label}` is not added, since {declared.claimed_by} decides it; declare it there"
    return Finding("decided_elsewhere", message, Severity.DRIFT, (declared.label,))


def _cannot_change(live: Entry, why: str) -> Finding:
    message = (
        f"`{live.label}` should change but is protected ({why}); change it by hand, or declare it as it is"
    )
    return Finding("protected_entry", message, Severity.DRIFT, (live.label,))
