"""Finds the declared restrictions that are not in force, though a document's other changes depend on them.

`protect`, an `allow` or a refusal can keep a declared restriction as it is, or absent. Whatever else stops
the same requests must then stay, or we would allow what both the live list and the document deny.
The changes also wait while a kept entry is in their way.
"""

from collections.abc import Sequence
from typing import Any

from grantkeeper.model.contract import Kind
from grantkeeper.model.entries import Effect, Entry, Nature
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.model.reports import Reason
from grantkeeper.model.subsets import NONE, Subset, first, only, subset
from grantkeeper.planning.classify import Classification
from grantkeeper.planning.diff import effect
from grantkeeper.planning.goal import Goal
from grantkeeper.planning.ordering import above_each, restricts, still_restricts
from grantkeeper.planning.search import Search

_WHY_AND_WAY_OUT = {
    Reason.PROTECTED: ("protected", "change it by hand, or take it out of `protect`"),
    Reason.ALLOWED: ("under an exception", "let that run out, or end it with `grantkeeper allow --end`"),
}


def unmet_restrictions(
    classified: Classification, before: Sequence[Entry], after: Sequence[Entry]
) -> list[Finding]:
    """One finding for each kept restriction whose requests `after` may allow where `before` does not."""
    kind, kept = classified.facts.read.kind, classified.kept
    declared = classified.facts.declared.values()
    if not any(e.key in kept and (restricts(kind, e) or e.nature is Nature.SETTING) for e in declared):
        return []
    openings, unmet = _Openings(kind, before, after), []
    declared_above = NONE  # the document lets these decide first
    for entry in declared:
        if entry.key not in kept:
            declared_above |= openings.place_of(entry)
        elif openings.need(entry, apart_from=declared_above):
            unmet.append(_finding(entry, kept[entry.key].reason))
    return unmet


def kept_in_the_way(goal: Goal) -> list[Finding]:
    return [
        Finding(
            "kept_rule_in_the_way",
            f"changes wait, since they would have to move `{grant.label}`, which is kept; "
            "declare it as it is, or remove it",
            Severity.DRIFT,
            (grant.label,),
        )
        for grant in goal.in_the_way
    ]


class _Openings:
    """Where one list may allow more than another. It errs towards yes."""

    def __init__(self, kind: Kind[Any], before: Sequence[Entry], after: Sequence[Entry]) -> None:
        self._kind, self._after = kind, after
        self._places = {entry.key: at for at, entry in enumerate(after)}
        self._search = Search(kind, after)
        old = {entry.key: entry for entry in before}
        self._default_widens = any(
            entry.nature is Nature.SETTING and _may_widen(kind, old.get(entry.key), entry) for entry in after
        )

        restrictions = [entry for entry in before if restricts(kind, entry)]
        self._restrictions = Search(kind, restrictions)
        were_above = above_each(before, restrictions, old)
        are_above = above_each(after, restrictions, {e.key for e in restrictions if self._upholds(e)})
        self._lifted = were_above[None] & ~are_above[None]

        def is_opened(grant: Entry) -> bool:
            lost = were_above.get(grant.key, NONE) & ~are_above[grant.key]
            return _may_widen(kind, old.get(grant.key), grant) or self._restrictions.any_overlaps(grant, lost)

        self._grants = subset(
            at for at, e in enumerate(after) if e.in_order and e.nature is Nature.GRANT and is_opened(e)
        )

    def place_of(self, entry: Entry) -> Subset:
        return only(self._places[entry.key]) if entry.key in self._places else NONE

    def need(self, declared: Entry, *, apart_from: Subset) -> bool:
        """Whether they may allow something that this entry would stop, if it were as declared."""
        place, grants = self._places.get(declared.key), self._grants & ~apart_from
        if declared.nature is Nature.SETTING:  # such as the default action, which comes after every rule
            return bool(self._lifted) and (
                place is None or _may_widen(self._kind, declared, self._after[place])
            )
        if not restricts(self._kind, declared):
            return False
        if place is not None and self._upholds(declared):  # only its place can be wrong
            return self._search.any_overlaps(declared, grants & first(place))
        return (
            self._default_widens
            or self._restrictions.any_overlaps(declared, self._lifted)
            or self._search.any_overlaps(declared, grants)
        )

    def _upholds(self, restriction: Entry) -> bool:
        """Whether the entry with its key in the later list stops all that it does."""
        if restriction.key not in self._places:
            return False
        kind, entry = self._kind, self._after[self._places[restriction.key]]
        return still_restricts(kind, restriction, entry) and not _may_widen(kind, restriction, entry)


def _may_widen(kind: Kind[Any], before: Entry | None, after: Entry) -> bool:
    if before is None:
        return True
    return before.value != after.value and effect(kind, before, after) in (Effect.WIDENS, Effect.MIXED)


def _finding(restriction: Entry, kept_as: Reason) -> Finding:
    why, way_out = _WHY_AND_WAY_OUT.get(kept_as, ("held", "settle its own change first"))
    message = (
        f"the document's changes wait, since `{restriction.label}` is {why} and not as declared, "
        f"and without it they could allow what is denied now; {way_out}"
    )
    return Finding("restriction_not_in_force", message, Severity.DRIFT, (restriction.label,))
