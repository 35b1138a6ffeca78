"""The order of writes."""

import itertools
from itertools import islice
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grantkeeper.model.contract import Observation, Repair
from grantkeeper.model.errors import PlatformError, Unavailable
from grantkeeper.platforms.cloudstack.client import CloudStackRole, Identity
from grantkeeper.platforms.cloudstack.kinds.role import AccountRoleHandler
from grantkeeper.platforms.cloudstack.kinds.rules import RoleContext, declared_entry, live_entries
from grantkeeper_sandbox.simulators.cloudstack import CloudStack, verdict
from grantkeeper_sandbox.simulators.cloudstack.call import Call
from grantkeeper_sandbox.simulators.cloudstack.reads import rule_row
from grantkeeper_sandbox.simulators.cloudstack.writes import WRITES
from grantkeeper_sandbox.simulators.faults import lost_reply, preceded_by
from tests.platforms.cloudstack.builders import APIS, allowed, commands, deny_us, document, rule_lists
from tests.support.adapter import Adapter
from tests.support.memory import FakeClock


@pytest.mark.parametrize("in_project", [False, True], ids=["role", "project role"])
def test_no_write_changes_what_start_and_goal_agree_on_with_a_crash_anywhere(sim, adapter, in_project):
    scope = {"project": sim.create_project("p").id} if in_project else {}
    role = sim.create_role("ops", project=sim.cloud.projects.get(scope.get("project")))
    access = []
    sim.after_write.append(lambda: access.append(allowed(sim, role)))

    @settings(max_examples=35, derandomize=True, deadline=None, database=None)
    @given(rule_lists, rule_lists, st.sets(st.sampled_from(APIS)), st.integers(0, 6), st.booleans())
    def check(start, goal, allowed_by_default, crash_after, loses_last_reply):
        sim.switches.defaults = dict.fromkeys(allowed_by_default, ("User",))
        ends = []
        for rules in (goal, start):
            sim.set_rules(role, rules)
            ends.append(allowed(sim, role))
        access.clear()
        wish = document(role.id, goal, lift_restrictions=True, **scope)

        steps = adapter.steps(adapter.plan(wish))
        for step in islice(steps, crash_after):
            step()
        if loses_last_reply and (step := next(steps, None)):
            sim.inject(lost_reply, sim.is_write)
            with pytest.raises(Unavailable):
                step()
        adapter.repair(wish)

        assert all(ends[0] & ends[1] <= state <= ends[0] | ends[1] for state in access)
        assert sim.rules(role) == goal
        assert list(adapter.steps(adapter.plan(wish))) == []

    check()


def test_a_new_plan_after_every_write_uncovers_no_kept_permit(sim, adapter):
    role, access = sim.create_role("ops"), []
    sim.after_write.append(lambda: access.append(allowed(sim, role)))

    @settings(max_examples=35, derandomize=True, deadline=None, database=None)
    @given(rule_lists, rule_lists, st.integers(1, 4))
    def check(ours, goal, at):
        ours, goal = ["*Vol* deny", *ours], [*goal, "*e* deny"]
        sim.set_rules(role, [*ours[:at], "*o* allow", *ours[at:]])
        denied = {api for api in APIS if verdict([tuple(rule.split()) for rule in goal], api) == "deny"}
        denied -= allowed(sim, role)
        access.clear()
        adapter.memory.clear()
        adapter.settle(document(role.id, ours, authoritative=False))
        wish = document(role.id, goal, authoritative=False)

        assert any(not adapter.repair(wish, crash_after=1) for _ in range(40))
        assert not any(state & denied for state in access)
        assert "*o* allow" in sim.rules(role)

    check()


class Unwired:
    """The simulator's commands without HTTP, which makes an exhaustive search affordable."""

    def __init__(self, sim, role):
        self.sim, self.role, self.states = sim, role, []

    def rules(self, role):
        return [rule_row(rule) for rule in self.role.rules]

    def write(self, command, **parameters):
        reply = WRITES[command](
            Call(self.sim.cloud, self.sim.user("admin"), command, parameters, self.ignore)
        )
        self.states.append(self.role.listing)
        return reply

    def ignore(self, *event):
        pass


def test_every_pair_of_short_lists_is_safe_whatever_the_defaults():
    """The state after a crash is itself one of the starts, so this covers every crash too."""
    lists = [
        list(zip(order, permissions, strict=True))
        for size in range(4)
        for order in itertools.permutations(("*", "delete*", "*Volume"), size)
        for permissions in itertools.product(("allow", "deny"), repeat=size)
    ]
    apis = ("deleteVolume", "deleteHost", "createVolume", "addHost")
    verdicts = {tuple(rules): [verdict(rules, api) for api in apis] for rules in lists}
    with CloudStack() as sim:
        role = sim.create_role("ops")
        context = RoleContext(
            CloudStackRole(role.id, role.name), Identity("us", "us", "ours", "ours", "Admin", "our account")
        )
        for goal in lists:
            entries = [declared_entry(rule) for rule in document("ops", map(" ".join, goal)).rules]
            for start in lists:
                sim.set_rules(role, map(" ".join, start))
                client = Unwired(sim, role)
                seen = Observation(
                    "", None, role.id, list(live_entries(client.rules(role))), (), context=context
                )
                for step in AccountRoleHandler(SimpleNamespace(client=client)).steps(
                    Repair(seen, entries, (), frozenset())
                ):
                    step()
                assert role.listing == goal
                for state in client.states:
                    each_api = zip(*(verdicts[tuple(rules)] for rules in (state, start, goal)), strict=True)
                    assert all(now in (first, last) for now, first, last in each_api), (start, goal)


@pytest.mark.parametrize(
    ("start", "goal", "verbs"),
    [
        (["a allow", "b allow", "* deny"], ["b allow", "a allow", "* deny"], ["update"]),
        (["* allow", "a allow"], ["a allow"], ["delete"]),
        (["a allow"], ["a deny"], ["update"]),
        (["a allow"], ["a allow", "b allow"], ["create"]),
        (["* deny"], ["a allow", "* deny"], ["create", "update"]),
        (["deleteVolume deny", "* allow"], ["delete* deny", "* allow"], ["create", "update", "delete"]),
        (["a allow", "b deny", "c allow"], ["c deny", "b allow", "a deny"], ["update"] * 4),
        (["* allow"], ["a allow", "* deny"], ["create", "update", "update"]),
    ],
)
def test_surviving_rules_keep_their_ids_and_no_write_is_wasted(sim, adapter, start, goal, verbs):
    role = sim.create_role("ops", start)
    ids = {rule.text: rule.id for rule in role.rules}
    adapter.repair(document("ops", goal, lift_restrictions=True))
    assert sim.rules(role) == goal
    assert commands(sim, sim.writes) == [f"{verb}RolePermission" for verb in verbs]
    assert all(ids.get(rule.text, rule.id) == rule.id for rule in role.rules)


@pytest.mark.parametrize("switch", ["enforce_post_and_timestamps", "success_as_text", "flips_raise_events"])
def test_every_kind_of_write_works_on_other_releases(switch):
    clock = FakeClock()
    with CloudStack(clock, **{switch: True}) as sim:
        sim.create_role("ops", ["a allow", "b deny", "c allow"])
        Adapter(sim, clock).repair(document("ops", ["d deny", "b allow", "a deny"], lift_restrictions=True))
        assert sim.rules("ops") == ["d deny", "b allow", "a deny"]


def test_a_long_order_goes_in_the_body(sim, adapter):
    rules = [f"api{number} allow" for number in range(1000)]
    sim.create_role("ops", rules)
    adapter.repair(document("ops", rules[::-1]))
    assert [(request.method, request.query_string) for request in sim.writes] == [("POST", "")]
    assert sim.rules("ops") == rules[::-1]


def test_a_rule_held_twice_in_different_case_is_an_extra(sim, adapter):
    sim.switches.case_sensitive_rules = True
    sim.add_rule(sim.create_role("ops", ["list* deny"]), "LIST*")
    assert [entry.key for entry in adapter.read(document("ops")).live] == ["list*", "list*#2"]
    adapter.repair(document("ops", ["list* deny"]))
    assert sim.rules("ops") == ["list* deny"]


def test_a_flip_to_deny_that_is_safe_at_once_does_not_wait_for_new_rules(sim, adapter):
    sim.create_role("ops", ["delete* allow"])
    adapter.repair(document("ops", ["list* allow", "delete* deny"]), crash_after=1)
    assert sim.rules("ops") == ["delete* deny"]


def test_a_rule_that_is_already_present_ends_the_repair_before_any_removal(sim, adapter):
    sim.create_role("ops", ["old allow"])
    sim.inject(preceded_by(lambda: sim.add_rule("ops", "new", "deny")), sim.is_write)
    with pytest.raises(PlatformError, match="already exists"):
        adapter.repair(document("ops", ["new allow"]))
    assert sim.rules("ops") == ["old allow", "new deny"]


def test_a_stale_reading_is_not_written_from(sim, adapter):
    sim.create_role("ops", ["a deny", "b allow"])
    seen = adapter.read(document("ops", ["a deny"]))
    sim.flip_rule("ops", "a", "allow")
    with pytest.raises(Unavailable, match="someone else changed `ops`"):
        next(adapter.steps(adapter.plan_for(seen)))


def test_a_silent_flip_is_noticed_before_the_reorder_would_promote_it(sim, adapter):
    sim.create_role("ops", ["* deny", "a deny"])
    sim.inject(preceded_by(lambda: sim.flip_rule("ops", "a", "allow")), sim.is_write)
    with pytest.raises(Unavailable, match="someone else changed `ops`"):
        adapter.repair(document("ops", ["a deny", "b allow", "* deny"]))
    assert not sim.allows("ops", "a")


def test_a_rule_added_just_before_the_reorder_ends_the_repair(sim, adapter):
    sim.create_role("ops", ["* allow", "extra deny", "a deny"])
    sim.inject(preceded_by(lambda: sim.add_rule("ops", "late")), sim.is_write)
    with pytest.raises(PlatformError, match="HTTP 530"):
        adapter.repair(document("ops", ["a deny", "* allow"]))
    assert sim.rules("ops") == ["* allow", "extra deny", "a deny", "late allow"]


@pytest.mark.parametrize(
    ("role", "code"), [("User", "built_in_role"), ("grantkeeper", "own_role"), ("ops", "identity_unknown")]
)
def test_the_writer_itself_refuses_what_must_not_be_written(sim, adapter, role, code):
    sim.create_role("ops")
    if code == "identity_unknown":
        deny_us(sim, "getUser")
    with pytest.raises(PlatformError) as caught:
        adapter.repair(document(role, ["* deny"]))
    assert (caught.value.code, sim.writes) == (code, [])
