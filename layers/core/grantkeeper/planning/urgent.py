"""Finds the part of a plan that ends rogue access, which goes before a document's work."""

from collections import ChainMap
from dataclasses import replace
from typing import Any

from grantkeeper.model.contract import Kind
from grantkeeper.model.entries import Action, Change, Effect
from grantkeeper.model.reports import Cause
from grantkeeper.planning.diff import diff
from grantkeeper.planning.draft import Draft
from grantkeeper.planning.goal import Goal, merged
from grantkeeper.planning.plan import Plan


def is_urgent(change: Change, cause: Cause) -> bool:
    """Whether it takes away access that no document gave: drift, or a blocked or expired grant."""
    return cause not in (Cause.DOCUMENT, Cause.UNDO) and change.effect in (Effect.NARROWS, Effect.MIXED)


def shows_rogue_access(draft: Draft) -> bool:
    """Whether the draft has a newcomer or a revoked grant to remove. Those do not wait for its verdict."""
    classified, facts = draft.classified, draft.classified.facts
    return any(
        key in facts.live and key not in classified.kept for key in (*facts.newcomers, *classified.revoked)
    )


def _is_safe_alone(change: Change) -> bool:
    """Removing a rogue grant that masks other access only restores what was there."""
    return change.effect is Effect.NARROWS or (change.action is Action.REMOVE and change.entry.masks)


def urgent_part(kind: Kind[Any], plan: Plan) -> Plan | None:
    """A plan that makes only the urgent changes that are safe by themselves, if there are any.

    Those are the ones that give no new access and, in an ordered list, need no new position.
    """
    in_place = (Action.REMOVE, Action.UPDATE) if kind.ordered else tuple(Action)
    chosen = {
        change.key: (change, cause)
        for change, cause in plan.changes
        if is_urgent(change, cause) and _is_safe_alone(change) and change.action in in_place
    }
    if not chosen or plan.observation.platform_id is None:
        return None
    if len(chosen) == len(plan.changes):
        return plan
    live = plan.observation.live
    by_key = {entry.key: entry for entry in live}
    # Alone, a withheld grant that someone altered would stay altered, and then seem to be their restriction.
    for side in plan.goal.withheld:
        if side.key not in chosen:
            continue
        left = kind.remainder(by_key[side.key], ChainMap({side.key: side}, by_key))
        if left and left.value != side.value:
            del chosen[side.key]
    after = by_key | {key: change.after for key, (change, _) in chosen.items()}
    placed = [entry for entry in after.values() if entry]
    entries = merged(kind, plan.observation, placed, frozenset(), tighten=False).entries
    goal = Goal(entries, plan.goal.kept)
    needed = {change.key for change in diff(kind, live, entries)}
    if not needed or needed != chosen.keys():  # the platform needs the rest too
        return None
    return replace(plan, goal=goal, changes=list(chosen.values()))
