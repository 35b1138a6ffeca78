"""`fmc.access_policy`: what its entries mean."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any

from grantkeeper.model.contract import EntryIndex, Kind, Observation
from grantkeeper.model.entries import Effect, Entry, Nature
from grantkeeper.model.findings import Finding, Flaw, Severity
from grantkeeper.platforms.fmc.directory import ObjectTypes
from grantkeeper.platforms.fmc.shapes import Json, identity

from .arrange import arranged
from .document import AccessPolicy
from .entries import BARRIER, TEMPORARY, Place, categories_in, is_interactive, rule_entry
from .fields import INSPECTION, RULE_FIELDS
from .flaws import policy_flaws
from .index import RuleIndex
from .spec import INTERACTIVE, Spec, as_plain_block, by_id, effective, matches_all_of, with_references


class AccessPolicyKind(Kind[AccessPolicy]):
    """What a policy's entries mean, and which goals FMC can hold."""

    name = "fmc.access_policy"
    model = AccessPolicy
    ordered = True
    covers_both_ways = True
    moves_kept = False  # a moved rule is made anew
    removes_last = True

    def target_name(self, document: AccessPolicy) -> str:
        return f"{document.domain}/{document.name}"

    def flaws(self, document: AccessPolicy, settings: Any) -> Iterable[Flaw]:
        return policy_flaws(document)

    def restated(self, stored: Entry) -> Entry:
        """The first release showed `Default Set`, and a severity that nothing used."""
        if not stored.in_order or not stored.value.keys() & {"variable_set", "syslog_severity"}:
            return stored
        spec = effective(stored.detail["spec"])
        dropped = stored.detail["spec"].keys() - spec.keys()
        value = {name: value for name, value in stored.value.items() if name not in dropped}
        return replace(stored, value=value, detail=stored.detail | {"spec": spec})

    def update_effect(self, before: Entry, after: Entry) -> Effect:
        if before.nature is Nature.NEUTRAL:
            return Effect.NONE
        old, new = before.detail["spec"], after.detail["spec"]
        if before.nature is Nature.SETTING:
            return _setting_effect(old, new)
        # A section says whether a child policy's rules come first, so it matters too.
        if _treatment(old) != _treatment(new) or before.value["section"] != after.value["section"]:
            return Effect.MIXED
        fewer, more = not matches_all_of(new, old), not matches_all_of(old, new)
        if new["action"] in INTERACTIVE and (fewer or more):
            return Effect.MIXED
        if before.nature is Nature.RESTRICTION:
            return Effect.of(narrows=more, widens=fewer)
        return Effect.of(narrows=fewer, widens=more)

    def covers(self, restriction: Entry, grant: Entry) -> bool:
        return matches_all_of(restriction.detail["spec"], grant.detail["spec"])

    def also_restricts(self, grant: Entry) -> bool:
        return is_interactive(grant)

    def remainder(self, grant: Entry, goal: Mapping[str, Entry]) -> Entry | None:
        """An interactive block that would go while its barrier stays becomes a plain block."""
        if BARRIER + grant.key not in goal or (grant.key in goal and is_interactive(goal[grant.key])):
            return None
        return rule_entry(grant.key, grant.label, Place.of(grant), as_plain_block(grant.detail["spec"]))

    def entry_index(self, entries: Sequence[Entry]) -> EntryIndex:
        return RuleIndex(entries)

    def is_halfway(self, restriction: Entry, wanted: Entry) -> bool:
        return is_interactive(wanted) and restriction.value.get("action") == "BLOCK"

    def feasible(self, observation: Observation, goal: list[Entry]) -> list[Entry]:
        # A barrier cannot be added without its rule.
        possible = {e.key for e in observation.live} | {BARRIER + e.key for e in filter(is_interactive, goal)}
        return arranged(observation, [e for e in goal if e.key in possible or not e.key.startswith(BARRIER)])

    def findings(self, observation: Observation, goal: Sequence[Entry]) -> Iterable[Finding]:
        for entry in goal:
            if entry.detail.get("displaced"):
                section, category = Place.of(entry)
                home = f"category `{category}`" if category else f"section `{section}`"
                message = (
                    f"`{entry.label}` stands in {home}, not where it is declared, because of a rule that "
                    "is kept; declare or remove that rule"
                )
                yield Finding("rule_displaced", message, Severity.DRIFT, (entry.label,))

    def export_warnings(self, observation: Observation) -> Iterable[str]:
        return [row.logging_warning for row in observation.context.snapshot.own if row.unkept_logging]

    def export(self, observation: Observation, entries: Sequence[Entry]) -> dict[str, Any]:
        def spelt(spec: Spec) -> Json:
            spec = with_references(spec, partial(_exported, observation.context.nameable))
            order = [*RULE_FIELDS, "other_fields"]
            return {
                name: spec[name] for name in order if name in spec and (name, spec[name]) != ("enabled", True)
            }

        document = observation.document
        fields: Json = {"name": document.name, "domain": document.domain}
        for entry in entries:
            if entry.nature is Nature.SETTING and any(entry.value.values()):
                (fields[entry.key],) = spelt(entry.detail["spec"]).values()
        rules = [entry for entry in entries if entry.in_order and not TEMPORARY.fullmatch(entry.label)]
        wanted = categories_in(entries).keys() | {Place.of(rule).category for rule in rules}
        live = categories_in(observation.live)
        if categories := [{"name": name, "section": live[name]} for name in live if name in wanted]:
            fields["categories"] = categories
        fields["rules"] = [
            {"name": rule.label, "action": rule.value["action"]}
            | Place.of(rule).fields
            | spelt(rule.detail["spec"])
            for rule in rules
        ]
        return fields


def _treatment(spec: Spec) -> object:
    """What happens to the traffic that matches."""
    inspection = by_id({name: spec[name] for name in spec.keys() & INSPECTION.keys()})
    return spec["action"].replace("_RESET", ""), inspection


def _setting_effect(old: Spec, new: Spec) -> Effect:
    if new.get("action") == "BLOCK":
        return Effect.NARROWS
    if old.get("action") == "BLOCK":
        return Effect.WIDENS
    return Effect.MIXED if new.keys() & {"action", *INSPECTION} else Effect.NONE


def _exported(nameable: Set[object], types: ObjectTypes, reference: Json) -> Json:
    by_name = ("name",) if len(types.lists) == 1 else ("name", "type")
    kept = (*(by_name if identity(reference) in nameable else ("id", "type")), "reputation", "realm")
    return {name: reference[name] for name in kept if name in reference}
