"""Fits a goal into sections and categories, of which the core's merge knows nothing.

No rule ever crosses a stricter one that the goal has above it. Where that forbids a rule's own place, the
laxer takes a later one or the stricter an earlier one. Rules that are not ours never change theirs.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from grantkeeper.model.contract import Observation
from grantkeeper.model.entries import Entry, Nature

from .entries import CATEGORY, SECTIONS, Place, categories_in, category_entry, is_interactive

Slot = tuple[int, int, Place]  # sorts in the order of evaluation


def arranged(observation: Observation, goal: list[Entry]) -> list[Entry]:
    live = {entry.key: entry.value for entry in observation.live}
    declared = {entry.key: entry.value for entry in observation.declared}
    rules = [entry for entry in goal if entry.in_order]
    fixed = {rule.key for rule in rules if rule.value == live.get(rule.key) != declared.get(rule.key)}
    homes = _homes(rules, fixed, categories_in(goal))
    rules = [_moved(rule, _housed(Place.of(rule), homes)) for rule in rules]
    if not _fits(rules):
        rules = _sorted(rules, fixed)
    held = categories_in(goal)
    categories = {
        CATEGORY + n: category_entry(n, section) for n, section in homes.items() if held.get(n) != section
    }
    others = [entry for entry in goal if not entry.in_order and entry.key not in categories]
    mended = [*rules, *others, *categories.values()]
    return goal if not categories and rules == [entry for entry in goal if entry.in_order] else mended


def _homes(rules: Sequence[Entry], fixed: set[str], categories: dict[str, str]) -> dict[str, str]:
    """Each category's section. One stays where it is for as long as it holds a rule that is not ours."""
    places = [(Place.of(rule), rule.key in fixed) for rule in rules]
    used = {place.category: place.section for place, _ in places if place.category}
    pinned = {place.category: place.section for place, is_fixed in places if place.category and is_fixed}
    return used | categories | pinned


def _housed(place: Place, homes: dict[str, str]) -> Place:
    return Place(place.section) if place.category and homes[place.category] != place.section else place


def _moved(rule: Entry, place: Place) -> Entry:
    if place == Place.of(rule):
        return rule
    value = {name: value for name, value in rule.value.items() if name != "category_name"} | place.fields
    return replace(rule, value=value, detail=rule.detail | {"displaced": True})


def _fits(rules: Sequence[Entry]) -> bool:
    runs = [place for place, _ in groupby(rules, Place.of)]
    sections = [SECTIONS.index(place.section) for place in runs]
    categories = [place.category for place in runs if place.category]
    return sections == sorted(sections) and len(categories) == len(set(categories))


def _sorted(rules: Sequence[Entry], fixed: set[str]) -> list[Entry]:
    slots = _slots(rules, leaders={rule.key for rule in rules} - fixed)
    pinned = [slot for rule, slot in zip(rules, slots, strict=True) if rule.key in fixed]
    if pinned != sorted(pinned):
        slots = _slots(rules, leaders=fixed)
    deciding = [
        (at, rule.key in fixed, _strictness(rule))
        for at, rule in enumerate(rules)
        if rule.nature is not Nature.NEUTRAL
    ]
    last, limits = max(slots), dict[int, Slot]()
    ceilings = [last] * 3  # by strictness: the earliest slot of the fixed rules below
    for at, is_fixed, level in reversed(deciding):
        if is_fixed:
            ceilings[level] = min(ceilings[level], slots[at])
        else:
            limits[at] = min(ceilings[:level], default=last)
            slots[at] = min(slots[at], limits[at])
    floors = [min(slots)] * 3  # by strictness: the latest slot of the rules above
    for at, is_fixed, level in deciding:
        if not is_fixed:
            slots[at] = max([slots[at], *floors[level + 1 :]])
        floors[level] = max(floors[level], slots[at])
    if any(slots[at] > ceiling for at, ceiling in limits.items()):
        return list(rules)  # no place is safe, so the writer refuses to move the kept rule that is in the way
    return [
        _moved(rule, slot[2]) for slot, rule in sorted(zip(slots, rules, strict=True), key=lambda p: p[0])
    ]


def _strictness(rule: Entry) -> int:
    """0 for a permit, 1 for an interactive block and 2 for a plain one."""
    return 2 if rule.nature is Nature.RESTRICTION else int(is_interactive(rule))


def _slots(rules: Sequence[Entry], leaders: set[str]) -> list[Slot]:
    """A category stands where its first leader does, or else its first rule. Other rules fill the gaps."""
    stands: dict[Place, int] = {}
    for index, rule in sorted(enumerate(rules), key=lambda pair: pair[1].key not in leaders):
        if (place := Place.of(rule)).category:
            stands.setdefault(place, index)
    marks = {section: sorted(at for p, at in stands.items() if p.section == section) for section in SECTIONS}
    slots = []
    for index, rule in enumerate(rules):
        place = Place.of(rule)
        rank = bisect_left(marks[place.section], stands.get(place, index))
        slots.append((SECTIONS.index(place.section), 2 * rank + (place in stands), place))
    return slots
