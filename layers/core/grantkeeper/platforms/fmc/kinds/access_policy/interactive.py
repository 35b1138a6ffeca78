"""An interactive block is a grant to the core's merge, yet it stops all that cannot click through.

This mends a goal so that it also has what the core gives a restriction.
"""

from collections import deque
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from math import inf

from grantkeeper.model.contract import Observation
from grantkeeper.model.entries import Entry, Nature

from .entries import BARRIER, Place, barrier_entry, is_interactive, rule_entry
from .sinking import SinkingList
from .spec import as_plain_block


def with_interactive_blocks_upheld(observation: Observation, goal: list[Entry]) -> list[Entry]:
    live = [entry for entry in observation.live if entry.in_order]
    declared = [entry for entry in observation.declared if entry.in_order]
    if any(map(is_interactive, (*live, *declared))):
        goal = _with_barriers_kept(live, goal, observation.context.tightening)
        goal = goal if observation.context.tightening else _with_order_kept(live, declared, goal)
    # A barrier cannot be added without its rule.
    possible = {e.key for e in observation.live} | {BARRIER + e.key for e in filter(is_interactive, goal)}
    return [entry for entry in goal if entry.key in possible or not entry.key.startswith(BARRIER)]


def _with_barriers_kept(live: Sequence[Entry], goal: list[Entry], tightening: bool) -> list[Entry]:
    """One that would go while its barrier stays becomes a plain block, with new grants below it.

    In `tighten` every barrier stays, and no grant that was below one may rise above it.
    """
    wanted = {entry.key: entry for entry in goal}

    def stays(block: Entry) -> bool:
        return block.key in wanted and is_interactive(wanted[block.key])

    def leaves_barrier(block: Entry) -> bool:
        return not stays(block) and wanted.get(BARRIER + block.key) == barrier_entry(block)

    if not (blocks := [e for e in live if is_interactive(e) and (tightening or leaves_barrier(e))]):
        return goal
    were_at = {entry.key: at for at, entry in enumerate(live)}
    grants: dict[str, float]
    if tightening:
        grants = {e.key: were_at[e.key] for e in goal if _is_grant(e) and e.key in were_at}
        if all(map(stays, blocks)) and list(grants.values()) == sorted(grants.values()):
            return goal  # no grant has risen, as in a quiet pass
    else:
        values = {entry.key: entry.value for entry in live}
        grants = {e.key: inf for e in goal if _is_grant(e) and e.value != values.get(e.key)}
    mended = SinkingList(goal, grants)
    # To find the first entry that was below a block: those that sink keep their order, and so do the others.
    below = [deque(key for key in wanted if key in grants), deque(key for key in wanted if key not in grants)]
    for block in blocks:
        if not stays(block):
            for keys in below:
                while keys and were_at.get(keys[0], -1) <= were_at[block.key]:
                    keys.popleft()
            first_below = min((keys[0] for keys in below if keys), key=mended.rank, default=None)
            mended.put(_plain(block), before=first_below)
        if stays(block) or not tightening:
            mended.sink(block.key, were_at[block.key] + 1)
    return mended.entries()


def _with_order_kept(live: Sequence[Entry], declared: Sequence[Entry], goal: list[Entry]) -> list[Entry]:
    """No grant gets above an interactive block by that one's sinking, or by losing a block above it."""
    values, ours = {entry.key: entry.value for entry in goal}, {entry.key for entry in declared}

    def is_undisturbed(entry: Entry) -> bool:
        value = values.get(entry.key)
        return not _blocks(entry) or value == entry.value or value == _plain(entry).value

    kept = [entry for entry in goal if entry.key not in ours and entry.in_order]
    overtaken = _overtaken(live, declared, goal)
    if not kept and not overtaken:
        return goal
    # The kept blocks that may come first. Restrictions never sink, so of those only the first one can.
    kept_blocks = [entry.key for entry in kept if entry.nature is Nature.RESTRICTION][:1]
    kept_blocks += (entry.key for entry in kept if is_interactive(entry))
    kept_blocks += overtaken
    exposed = {entry.key for entry in dropwhile(is_undisturbed, live)} - ours
    were_at = {entry.key: at for at, entry in enumerate(live)}
    declared_at = {entry.key: at for at, entry in enumerate(declared)}
    grants = {entry.key for entry in goal if _is_grant(entry)}
    # An exposed grant is numbered so that it sinks below every block.
    kept_grants = {key: inf if key in exposed else were_at[key] for key in (grants & were_at.keys()) - ours}
    mended = SinkingList(goal, kept_grants, {key: declared_at[key] for key in grants & ours})
    for index, block in enumerate(declared):
        if block.key not in values or not _blocks(block):
            continue
        if block.key in overtaken or (
            is_interactive(block) and any(mended.rank(key) < mended.rank(block.key) for key in kept_blocks)
        ):
            mended.sink(block.key, were_at.get(block.key, len(live)), index + 1)
        elif exposed and not mended.has_passed(block.key):  # the cursor passes no exposed grant
            mended.sink(block.key, inf, inf)
    return mended.entries()


def _overtaken(live: Sequence[Entry], declared: Sequence[Entry], goal: Sequence[Entry]) -> list[str]:
    """Declared interactive blocks that are kept though they differ, as under an `allow`, and lose to a grant.

    The goal has that grant above the block, though both the live list and the document have it below.
    """
    planned, wanted = ({entry.key: entry.value for entry in side} for side in (goal, declared))

    def is_overtaken(key: str) -> bool:
        above = {entry.key for entry in takewhile(lambda e: e.key != key, goal) if _is_grant(entry)}
        for side in (live, declared):
            above &= {entry.key for entry in dropwhile(lambda e: e.key != key, side)}
        return bool(above)

    differing = (e for e in live if is_interactive(e) and e.value != wanted.get(e.key, e.value))
    return [e.key for e in differing if planned.get(e.key) == e.value and is_overtaken(e.key)]


def _is_grant(entry: Entry) -> bool:
    return entry.nature is Nature.GRANT


def _blocks(entry: Entry) -> bool:
    return entry.nature is Nature.RESTRICTION or is_interactive(entry)


def _plain(entry: Entry) -> Entry:
    return rule_entry(entry.key, entry.label, Place.of(entry), as_plain_block(entry.detail["spec"]))
