"""Random edits, outside changes, controls, crashes and time, under which the limits on damage must hold."""

import json
import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from grantkeeper.engine.reconcile.outcomes import Outcomes
from grantkeeper.model.text import format_time
from grantkeeper.operations import allowances, decisions
from grantkeeper.operations.status import read_status
from tests.chaos.tap import open_tapped
from tests.properties import edits
from tests.properties.model import HOUR, ITEMS, LIMITS, WINDOW, Model, is_restriction
from tests.rigs import all_rigs
from tests.support.world import VISIBILITY_SECONDS, Crash

TARGETS = (0, 1)
SHARED = 1  # the target whose entries are in a shared list, so that its edits are that list's
DISTANT = 70 * 24 * HOUR  # an expiry so far off is left to the sweeps, and has no timer yet
WIDENED = 2  # a target for widening edits, which the model does not follow
targets, items = st.sampled_from(TARGETS), st.sampled_from(ITEMS)
some_items = st.lists(items, unique=True, min_size=1, max_size=6)
durations = st.sampled_from((150, WINDOW + 100, 2 * HOUR))
# One control or two on the same thing: who asks, and for how long.
overlapping = st.lists(st.tuples(st.sampled_from(("alice", "bob")), durations), min_size=1, max_size=2)
mostly = st.sampled_from((True, True, True, False))
# The worker dies after so many calls of the next pass, or so many writes.
crashes = st.none() | st.tuples(st.integers(1, 30), st.integers(1, 3))


class NightShift(RuleBasedStateMachine):
    def __init__(self, rig_class, met):
        """`met` counts what has befallen a target that a sweep had just skipped."""
        super().__init__()
        self._exits, self._met = ExitStack(), met
        # Sweeps are too rare to stand in for an event or a timer.
        opened = open_tapped(rig_class, sweep_every="30d", limits=LIMITS)
        self.rig, self.world = self._exits.enter_context(opened)
        self.clock, self.client = self.world.clock, self.world.client
        self.ids = {target: self.rig.create(target) for target in TARGETS}
        self.names = {target: f"t{target}" for target in TARGETS}  # on the platform
        self.addresses = {target: {} for target in TARGETS}  # what a document says in place of the rig's

    def teardown(self):
        self._exits.close()

    @initialize(declared=st.integers(3, 7), authoritative=mostly)
    def manage(self, declared, authoritative):
        for target in TARGETS:
            for item in range(7 if target else declared):
                self.rig.add(target, item, actor="founder")
        self.model = Model(self.rig, self.clock, TARGETS)
        self._upload(0, dict.fromkeys(range(declared)), authoritative=True)
        self._upload(1, dict.fromkeys(range(declared)), authoritative)
        self.settle()

    @rule(target_number=targets, drop=some_items, add=some_items, both=st.booleans(), crash=crashes)
    def edit_lists(self, target_number, drop, add, both, crash):
        self._sweep_before("a list's edit" if target_number == SHARED else "an edit", target_number)
        for number in TARGETS if both else [target_number]:
            target = self.model.targets[number]
            kept = {item: expires for item, expires in target.declared.items() if item not in drop}
            self._upload(number, dict.fromkeys(add[:2]) | kept, target.authoritative)
        self._work(crash)

    @rule(number=targets, dropped=st.integers(2, 6))
    def grow_and_then_cut(self, number, dropped):
        target = self.model.targets[number]
        old = list(target.declared)
        self._upload(number, dict.fromkeys(ITEMS) | target.declared, target.authoritative)
        self.settle()
        self.edit_lists(number, old[:dropped], [], False, None)

    @rule(number=targets, chosen=some_items, seconds=durations, crash=crashes, runs_out=mostly)
    def set_expiry(self, number, chosen, seconds, crash, runs_out):
        target = self.model.targets[number]
        expiring = dict.fromkeys(chosen, int(self.clock.time + seconds))
        self._upload(number, target.declared | expiring, target.authoritative)
        self._work(crash)
        target.unread -= set(chosen)
        if self.clock.time <= self.model.crashed_at + VISIBILITY_SECONDS:
            target.unread |= set(chosen)
        if runs_out:
            self.wait(seconds)

    @rule(number=targets, item=items, swept_in_time=st.booleans())
    def outlast_distant_expiry(self, number, item, swept_in_time):
        target, at = self.model.targets[number], int(self.clock.time + DISTANT)
        self._upload(number, target.declared | {item: at}, target.authoritative)
        self.settle()
        target.unread.discard(item)
        self.clock.sleep(DISTANT - HOUR if swept_in_time else 0)
        self._sweep_before("an expiry", number)
        self.wait(at + 1 - self.clock.time)

    @rule(number=targets, chosen=some_items, crash=crashes)
    def change_without_an_event(self, number, chosen, crash):
        self._catch_up()
        self._sweep_before("a silent change", number)
        self.change_from_outside(number, chosen, odd=False, crash=None, seen=False)
        self.world.drop_events()
        self._arm(crash)
        self.world.sweep_now()
        self._arm(None)
        self.settle()

    @rule(number=targets, count=st.integers(1, 7), crash=crashes)
    def backdate(self, number, count, crash):
        target = self.model.targets[number]
        past = dict.fromkeys(list(target.declared)[:count], int(self.clock.time - HOUR))
        self._upload(number, target.declared | past, target.authoritative)
        self._work(crash)

    @rule(count=st.integers(2, len(edits.NARROW)), crash=crashes)
    def widen(self, count, crash):
        """An edit that drops nothing gives more access through so many entries, and is taken back."""
        rig, world, model = self.rig, self.world, self.model
        if WIDENED not in self.ids:
            self.ids[WIDENED] = edits.create_narrow(rig, WIDENED)
            world.upload({"widened.json": edits.widened(rig, WIDENED, 0)})
            world.drain()
        self._catch_up()
        before = rig.permits(WIDENED)
        limit = (len(rig.items(WIDENED)) + len(rig.built_in)) * LIMITS["per_target_percent"] // 100
        model.note_edit()
        world.upload({"widened.json": edits.widened(rig, WIDENED, count)})
        self._work(crash)
        self._catch_up()
        gained = edits.items_of(rig.permits(WIDENED) - before)
        assert len(gained) <= (limit if model.mode == "enforce" else 0), f"one edit widened {gained}"
        world.upload({"widened.json": edits.widened(rig, WIDENED, 0)})
        world.deliver_webhooks()

    @rule(number=targets, chosen=some_items)
    def rename(self, number, chosen):
        """The document keeps its spelling. A rename may raise no event, so a sweep follows."""
        self._catch_up()
        self.names[number] = f"t{number}" if self.names[number] != f"t{number}" else f"other{number}"
        self.rig.rename(number, self.names[number])
        self.change_from_outside(number, chosen, odd=False, crash=None, seen=False)
        self.world.reconcile()
        self.settle()

    @rule(number=targets, by_name=st.booleans(), chosen=some_items)
    def respell(self, number, by_name, chosen):
        self._catch_up()
        target = self.model.targets[number]
        self.change_from_outside(number, chosen, odd=False, crash=None, seen=False)
        self.addresses[number] = edits.address(self.rig, number, self.names[number], by_name=by_name)
        self.model.note_respelling(number)
        self._upload(number, target.declared, target.authoritative)
        self.world.drain()
        self.settle()
        [report] = (r for r in read_status(self.client).targets if f"/t{number}.json" in r.document.path)
        self.ids[number] = report.target.partition("/")[2]

    @rule(number=targets, chosen=some_items, seconds=st.sampled_from((60, 400)))
    def lose_settings(self, number, chosen, seconds):
        """Nothing is forgotten meanwhile, so what an outsider has just added is still a newcomer."""
        self._catch_up()
        world, told = self.world, len(self.world.alert_items("problem"))
        self.change_from_outside(number, chosen, odd=False, crash=None, seen=False)
        self.model.has_settings = False
        world.bucket.delete("grantkeeper.yaml")
        world.deliver_webhooks()
        world.advance(seconds)
        assert "invalid_settings" in [item.code for item in world.alert_items("problem")[told:]]
        assert read_status(self.client).has_errors
        self.model.has_settings = True
        world.configure()
        self.settle()

    @rule(number=targets, crash=crashes)
    def switch_authority(self, number, crash):
        target = self.model.targets[number]
        self._upload(number, target.declared, not target.authoritative)
        self._work(crash)

    @rule(mode=st.sampled_from(("enforce", "enforce", "tighten", "observe")), crash=crashes)
    def switch_mode(self, mode, crash):
        self.model.mode = mode
        self._configure(crash, mode=mode)

    @rule(chosen=some_items, crash=crashes)
    def switch_protection(self, chosen, crash):
        self.model.protected = set() if self.model.protected else set(chosen)
        for target in self.model.targets.values():
            target.lose_guard()
        self._configure(crash, protect=[self.rig.label(0, item) for item in sorted(self.model.protected)])

    @rule(
        number=targets, chosen=some_items, odd=mostly.map(lambda usual: not usual), crash=crashes, seen=mostly
    )
    def change_from_outside(self, number, chosen, odd, crash, seen):
        rig, target = self.rig, self.model.targets[number]
        for item in chosen:
            if item not in target.live:
                (rig.add_restriction if odd and rig.can_restrict else rig.add)(number, item)
            elif odd and rig.can_alter and not is_restriction(target.live[item]):
                rig.alter(number, item)
            else:
                rig.remove(number, item)
            self.model.note_outside_change(number, item)
        self._is_settled = False
        if seen:
            self._work(crash)

    @rule(number=targets, crash=crashes)
    def flood(self, number, crash):
        absent = [item for item in ITEMS if item not in self.model.targets[number].live]
        self.change_from_outside(number, absent, odd=False, crash=crash, seen=True)

    @rule(number=targets, item=items, asked=overlapping)
    def allow(self, number, item, asked):
        self._sweep_before("a control", number)
        label, target = self.rig.label(number, item), self.model.targets[number]
        for operator, seconds in asked:
            client = replace(self.client, identity=operator)
            decision = allowances.allow(
                client, self._id(number), label, seconds=seconds, reason="r", exact=True
            )
            until = max(decision.controls[0].until, target.allowed.get(item, 0))  # the longer of two holds
            target.allowed[item], target.lapses[item] = until, 0
            decision.carry_out()
        self._outlast_shortest(number, item, asked)

    @rule(number=targets, whole=mostly.map(lambda usual: not usual), item=items, asked=overlapping)
    def pause(self, number, whole, item, asked):
        self._sweep_before("a control", number)
        scope = None if whole else number
        for operator, seconds in asked:
            client = replace(self.client, identity=operator)
            decision = decisions.pause(client, self._id(scope), reason="r", seconds=seconds)
            self.model.note_pause(scope, max(decision.controls[0].until, self.model.pauses.get(scope, 0)))
            decision.carry_out()
        self._outlast_shortest(number, item, asked)

    def _outlast_shortest(self, number, item, asked):
        """Gives the longer of two controls something to hold once the shorter has ended."""
        if len(asked) > 1:
            self.change_from_outside(number, [item], odd=False, crash=None, seen=True)
            self.wait(min(seconds for _, seconds in asked))

    @precondition(lambda self: self._paused())
    @rule()
    def resume(self):
        """Resuming a target leaves the connection's pause. Resuming the connection ends every pause."""
        scope = self._paused()[-1]
        decision = decisions.resume(self.client, self._id(scope))
        for ended in [one for one in self.model.pauses if scope in (one, None)]:
            self.model.note_pause(ended, min(self.model.pauses[ended], decision.controls[0].until))
        decision.carry_out()

    @precondition(lambda self: self.rig.has_principals)
    @rule(item=items)
    def block_or_unblock(self, item):
        self._sweep_before("a control", 0)
        name = self.rig.principal(0, item)
        unblocks = item in self.model.blocked
        decision = (
            decisions.unblock(self.client, name)
            if unblocks
            else decisions.block(self.client, name, reason="r")
        )
        self.model.blocked ^= {item}
        decision.carry_out()

    @precondition(lambda self: self._plan_ids())
    @rule(at_once=st.booleans(), crash=crashes)
    def approve(self, at_once, crash):
        """Unless `at_once`, the next pass that sees the approval may find another document."""
        decision = decisions.approve(self.client, self._plan_ids()[0])
        shown = {
            (report.target, c.entry) for report in decision.preview.targets for c in report.changes if c.held
        }
        for number, target in self.model.targets.items():
            named = (item for item in ITEMS if (self._id(number), self.rig.label(number, item)) in shown)
            target.approved |= dict.fromkeys(named, self.clock.time + HOUR + 60)
        decision.store()
        if at_once:
            self._arm(crash)
            self.world.reconcile()
            self._arm(None)

    @rule(seconds=durations)
    def wait(self, seconds):
        self.clock.sleep(seconds)
        self.settle()

    def settle(self):
        """Events and timers alone must remove what is overdue. Then a second pass must write nothing.

        `reconcile` plans every target, so it shows whether the sweep before it was right to skip one.
        """
        model, world = self.model, self.world
        overdue = {number: model.overdue(target) for number, target in model.targets.items()}

        def left():
            return {
                (n, item) for n, target in model.targets.items() for item in overdue[n] & target.live.keys()
            }

        self.clock.sleep(max(model.crashed_at + VISIBILITY_SECONDS - self.clock.time, 0))
        world.deliver_webhooks()
        for _ in range(3):  # a feed is read, and a fight is fought, once a minute
            if left():
                world.advance(60)
        assert not left(), "a newcomer or an expired grant is still there"

        began, guarded = self.clock.time, [model.is_guarded(target) for target in model.targets.values()]
        skipped = {number: self._picture(number) for number in self._sweep()}
        world.reconcile()
        is_same = skipped == {number: self._picture(number) for number in skipped}
        assert is_same or self._ran_out_since(began), "a target was skipped that a plan would have changed"
        writes = model.writes
        world.reconcile()
        world.sweep_now()
        assert model.writes == writes or self._ran_out_since(began), "a second pass wrote"
        for target, is_guarded in zip(model.targets.values(), guarded, strict=True):
            model.note_read(target, guarded=is_guarded)
        self._is_settled = True

    def _sweep(self):
        """Returns the targets that it skipped."""
        skipped, add_skipped = set(), Outcomes.add_skipped

        def spy(outcomes, targets):
            skipped.update(targets)
            return add_skipped(outcomes, targets)

        with mock.patch.object(Outcomes, "add_skipped", spy):
            self.world.sweep_now()
        return [number for number in TARGETS if self.ids[number] in skipped]

    def _sweep_before(self, what, number):
        if self._is_settled:
            self._met[what] += number in self._sweep()

    def _picture(self, number):
        return self.rig.items(number), self.world.state(self.ids[number])

    def _catch_up(self):
        if not self._is_settled:
            self.settle()

    @invariant()
    def every_write_was_justified(self):
        assert self.model.violations == []

    def _ran_out_since(self, moment):
        return any(
            at and moment <= at <= self.clock.time
            for target in self.model.targets.values()
            for at in (*target.declared.values(), *target.allowed.values(), target.paused_until)
        )

    def _id(self, number):
        return self.world.connection if number is None else f"{self.world.connection}/{self.ids[number]}"

    def _paused(self):
        return [scope for scope, until in self.model.pauses.items() if until > self.clock.time + 10]

    def _plan_ids(self):
        states = (self.world.state(self.ids[number]) for number in TARGETS)
        return [
            s.memory.hold.id for s in states if s and s.memory.hold and s.report.plan_id == s.memory.hold.id
        ]

    def _upload(self, number, declared, authoritative):
        document = self.rig.document(
            number, list(declared), authoritative=authoritative, **self.addresses[number]
        )
        for entry, expires in zip(document[self.rig.entries], declared.values(), strict=True):
            entry |= {"expires": format_time(expires)} if expires else {}
        self.model.note_document(number, declared, authoritative)
        if number == SHARED:
            shared = {"kind": "list", "name": "all", "entries": document[self.rig.entries]}
            self.world.bucket.put("desired/lists.json", json.dumps(shared).encode())
            document[self.rig.entries] = [{"include": "all"}]
        self.world.upload({f"t{number}.json": document})

    def _configure(self, crash, **settings):
        self.model.note_edit()
        self._arm(crash)
        self.world.configure(**settings)
        self._work(None)

    def _work(self, crash):
        self._arm(crash)
        self.world.deliver_webhooks()
        self._arm(None)
        if self.model.crashed_at + VISIBILITY_SECONDS < self.clock.time:
            self.settle()

    def _arm(self, crash):
        world, model = self.world, self.model
        calls, writes = len(world.calls), model.writes

        def tap(name, call):
            if crash and (len(world.calls) - calls > crash[0] or model.writes - writes >= crash[1]):
                self._arm(None)
                self.model.crashed_at, self._is_settled = self.clock.time, False
                raise Crash
            return call()

        world.tap = tap


def rig_of(kind):
    [rig_class] = (rig for rig in all_rigs() if rig.kind == kind)
    return rig_class


def run(kind, examples):
    met = Counter()
    run_state_machine_as_test(
        lambda: NightShift(rig_of(kind), met),
        settings=settings(
            max_examples=examples,
            stateful_step_count=25,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    return +met


@pytest.mark.parametrize(
    ("kind", "examples"),
    [
        ("cloudstack.role", 5),
        ("vsphere.entity", 3),
        ("spacelift.space", 4),
        ("cloudstack.project_members", 2),
    ],
)
def test_the_limits_on_damage_always_hold(kind, examples):
    assert run(kind, examples), "no history let anything befall a skipped target"


@pytest.mark.parametrize("kind", ["cloudstack.role", "spacelift.user"])
def test_they_hold_when_each_sort_of_change_befalls_a_skipped_target(kind):
    """The same rules in a shuffled order, since a few random histories need not come to each."""
    met, rng = Counter(), random.Random(kind)
    shift = NightShift(rig_of(kind), met)
    steps = [
        lambda item: shift.outlast_distant_expiry(SHARED, item, swept_in_time=True),
        lambda item: shift.outlast_distant_expiry(SHARED, item, swept_in_time=False),
        lambda item: shift.edit_lists(SHARED, [item], [], False, None),
        lambda item: shift.change_without_an_event(SHARED, [item, 9], (rng.randint(5, 15), 1)),
        lambda item: shift.allow(SHARED, item, [("alice", 150), ("bob", WINDOW)]),
        lambda item: shift.pause(SHARED, False, item, [("alice", 150), ("bob", WINDOW)]),
    ]
    try:
        shift.manage(7, authoritative=True)
        for item, step in enumerate(rng.sample(steps, len(steps))):
            step(item)
            shift.wait(DISTANT)  # so that nothing is left of the step
            shift.every_write_was_justified()
    finally:
        shift.teardown()
    assert met == {"an expiry": 2, "a list's edit": 1, "a silent change": 1, "a control": 2}
