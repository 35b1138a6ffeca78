"""The ordered merge, searched exhaustively over short lists and at random over longer ones."""

import itertools
import random
from dataclasses import replace

import pytest

from grantkeeper.model.entries import Action, Effect
from grantkeeper.model.subsequence import heaviest_run
from grantkeeper.planning.diff import diff
from grantkeeper.planning.goal import arrange
from tests.planning.lists import CALLS, Rules, every_list, observed, rules, spell, verdict

KIND = Rules()


def merged(live, declared, kept, tighten=False):
    placed = [entry for entry in declared if entry.key not in kept]
    return arrange(KIND, observed(live, declared), placed, kept, tighten=tighten).entries


def ways_to_keep(live, declared):
    """Any undeclared entry may be kept, and so may a declared grant that is now a restriction."""
    signs = {entry.key: entry.value["sign"] for entry in declared}
    keepable = [e.key for e in live if e.key not in signs or (signs[e.key], e.value["sign"]) == ("+", "-")]
    for count in range(len(keepable) + 1):
        yield from map(set, itertools.combinations(keepable, count))


def cases():
    short, long = list(every_list(2)), list(every_list(4))
    chance = random.Random(1)
    pairs = [
        *itertools.product(short, short),
        *((chance.choice(long), chance.choice(long)) for _ in range(1500)),
    ]
    return [(live, declared, kept) for live, declared in pairs for kept in ways_to_keep(live, declared)]


CASES = cases()


def test_a_goal_never_allows_what_live_and_document_both_deny():
    for live, declared, kept in CASES:
        goal = merged(live, declared, kept)
        for call in CALLS:
            if verdict(live, call) == verdict(declared, call) == "-":
                assert verdict(goal, call) == "-", (spell(live), spell(declared), kept, spell(goal))


def test_with_nothing_kept_the_goal_is_the_document():
    for live, declared, kept in CASES:
        if not kept:
            assert merged(live, declared, kept) == declared


def test_tighten_never_opens_what_was_denied_nor_allows_anything_new():
    for live, declared, kept in CASES:
        goal = merged(live, declared, kept, tighten=True)
        for call in CALLS:
            before, after = verdict(live, call), verdict(goal, call)
            case = (spell(live), spell(declared), kept, spell(goal))
            assert after == "-" if before == "-" else (after != "+" or before == "+"), case


@pytest.mark.parametrize("tighten", [False, True])
def test_a_second_pass_changes_nothing(tighten):
    for live, declared, kept in CASES:
        goal = merged(live, declared, kept, tighten)
        assert merged(goal, declared, kept, tighten) == goal, (
            spell(live),
            spell(declared),
            kept,
            spell(goal),
        )


@pytest.mark.parametrize(
    ("live", "declared", "kept", "goal"),
    [
        pytest.param("+a +bc -abc", "+a -abc", {"bc"}, "+a +bc -abc", id="a kept entry stays where it is"),
        pytest.param("-ab", "+a +bc", {"ab"}, "-ab +a +bc", id="someone's block stays on top"),
        pytest.param("+bc -a", "+ab +bc", {"a"}, "+bc -a +ab", id="a new grant sinks below a kept deny"),
        pytest.param(
            "-a +abc", "-ab", {"abc"}, "-ab +abc", id="a kept grant sinks when its deny is replaced"
        ),
    ],
)
def test_merge(live, declared, kept, goal):
    assert spell(merged(rules(live), rules(declared), kept)) == goal


@pytest.mark.parametrize(("both_ways", "goal"), [(True, "-a +ab -abc"), (False, "-a -abc +ab")])
def test_only_a_kind_that_compares_restrictions_can_tell_that_an_edit_uncovers_nothing(both_ways, goal):
    kind, live = Rules(), rules("-a +ab -abc")
    kind.covers_both_ways = both_ways
    declared = [replace(live[0], value={"sign": "-", "note": "edited"}), live[2]]
    assert spell(arrange(kind, observed(live, declared), declared, {"ab"}, tighten=False).entries) == goal


@pytest.mark.parametrize(
    ("start", "goal", "effect"),
    [
        pytest.param("+ab -a", "-a +ab", Effect.NARROWS, id="a deny rises over a grant"),
        pytest.param("-a +ab", "+ab -a", Effect.WIDENS, id="a grant rises over a deny"),
        pytest.param("+bc -a", "-a +bc", Effect.NONE, id="they match nothing in common"),
        pytest.param("+a +ab", "+ab +a", Effect.NONE, id="two grants"),
    ],
)
def test_a_swap_is_one_move_with_an_effect(start, goal, effect):
    assert [(c.action, c.effect) for c in diff(KIND, rules(start), rules(goal))] == [(Action.MOVE, effect)]


def test_declared_entries_move_rather_than_kept_ones():
    changes = diff(KIND, rules("+a +ab -bc"), rules("-bc +a +ab"), fixed={"bc"})
    assert [change.key for change in changes] == ["a", "ab"]


@pytest.mark.parametrize("prefer_late_end", [False, True])
def test_the_run_that_stays_is_the_heaviest_and_ties_are_broken_as_released(prefer_late_end):
    """Which entries move is part of a hold's id."""
    chance = random.Random(1)
    for _ in range(200):
        ranks, weights = chance.choices(range(6), k=6), chance.choices([1, 1, 2], k=6)
        every = (list(run) for size in range(1, 7) for run in itertools.combinations(range(6), size))
        ascending = [run for run in every if all(ranks[a] < ranks[b] for a, b in itertools.pairwise(run))]
        *_, best = max(
            (sum(weights[at] for at in run), run[-1] if prefer_late_end else -run[-1], run[::-1], run)
            for run in ascending
        )
        assert heaviest_run(ranks, weights, prefer_late_end=prefer_late_end) == best, (ranks, weights)
