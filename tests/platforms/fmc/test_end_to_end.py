"""Through the real engine and commands."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from grantkeeper.cli.main import run
from grantkeeper.operations import allowances, decisions
from grantkeeper.platforms.fmc.kinds.access_policy import handler, spec
from grantkeeper.platforms.fmc.kinds.access_policy.entries import temporary_stem
from grantkeeper_sandbox.scenes.fmc import GENERATED_RULE
from grantkeeper_sandbox.simulators.faults import answer
from grantkeeper_sandbox.simulators.fmc import Packet, seeded
from grantkeeper_sandbox.simulators.fmc.replies import BARE
from tests.platforms.fmc.builders import policy, rule, wire_ports
from tests.platforms.fmc.everything import EVERYTHING, add_objects
from tests.support.memory import FakeClock
from tests.support.world import World

EXAMPLE = (Path(__file__).parents[3] / "examples/estate/desired/firewall/edge.yaml").read_text()
VALUES = (Path(__file__).parents[3] / "examples/estate/desired/firewall/objects.yaml").read_text()
EDGE, LAB = "access_policy/Global/edge", "access_policy/Global/lab"


@pytest.fixture
def open_world():
    with ExitStack() as stack:

        def open_world(**settings):
            clock = FakeClock()
            return World(stack.enter_context(seeded(clock=clock, rate_limit=120)), clock, **settings)

        yield open_world


@pytest.fixture
def world(open_world):
    return open_world()


def codes(world, target):
    return [finding.code for finding in world.report(target).findings]


def lab(*rules, **fields):
    return {"lab.json": policy(*rules, name="lab", **fields)}


def test_a_policy_full_of_nulls_and_ids_validates_offline_and_applies(world):
    world.publish({"edge.yaml": EXAMPLE, "objects.yaml": VALUES})
    assert (world.report(EDGE).status, codes(world, EDGE), world.sim.writes) == ("in_sync", [], [])

    world.publish({"edge.yaml": EXAMPLE + GENERATED_RULE})
    vpn, other = (Packet("10.0.9.9", host, 51820, "17") for host in ("192.0.2.70", "192.0.2.71"))
    assert world.sim.passing(world.sim.policy("edge"), [vpn, other]) == {vpn}
    assert (world.report(EDGE).status, codes(world, EDGE)) == ("in_sync", ["not_deployed"])
    assert not any(b"null" in request.body for request in world.sim.writes)


def test_one_rogue_rule_among_a_thousand_costs_one_write(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    rules = [(f"r{port}", "ALLOW" if port % 10 else "BLOCK", port) for port in range(1000)]
    for name, action, port in rules:
        sim.add_rule(live, name, action, **wire_ports(port))
    world.publish(lab(*(rule(*one) for one in rules)))
    before = sim.rules(live)
    sim.add_rule(live, "rogue", at=500, actor="mallory")
    world.deliver_events()

    assert [request.method for request in sim.writes] == ["DELETE"]
    assert sim.rules(live) == before
    assert [(change.entry, change.actor) for change in world.runs[-1].targets[0].changes] == [
        ("rogue", "mallory")
    ]


def test_a_dropped_reference_fails_the_target_and_nothing_is_ever_opened(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    sim.forbid(live, [Packet()])
    world.publish(lab(rule("a", application_filter_objects=[{"id": "404", "type": "ApplicationFilter"}])))

    assert (world.report(LAB).status, codes(world, LAB)) == ("failed", ["rule_not_stored"])
    assert (sim.rules(live), sim.state.violations) == ({}, [])
    world.advance(600)
    assert len(sim.writes) <= 10


def test_while_a_name_does_not_resolve_only_rogue_rules_are_written(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("a", "ALLOW", 1), rule("b", "BLOCK", 2)))
    before = sim.rules(live)
    sim.requests.clear()
    sim.add_rule(live, "rogue", actor="mallory")
    world.publish(
        lab(rule("new"), rule("a", "ALLOW", 3), rule("b", "BLOCK", source_zones=[{"name": "outsde"}]))
    )

    assert sim.rules(live) == before
    assert [request.method for request in sim.writes] == ["DELETE"]
    assert world.report(LAB).status == "invalid"
    assert "did you mean `outside`?" in world.report(LAB).findings[0].message


def test_a_bare_reply_causes_no_write(world):
    world.sim.inject(answer(BARE), lambda request: request.path.endswith("accessrules"), times=-1)
    world.publish({"edge.yaml": EXAMPLE})

    assert (world.report(EDGE).status, world.sim.writes) == ("unreadable", [])


@pytest.mark.parametrize("writes", range(1, 10))
def test_the_pass_after_a_crash_finishes_without_approval(world, writes):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("b", "BLOCK", 1, 2), rule("w", "BLOCK_INTERACTIVE", 3), rule("rest")))
    sim.forbid(live, [Packet(port=1), Packet(port=1, clicks_through=True), Packet(port=3)])
    world.crash_after_writes(writes)
    world.publish(lab(rule("b", "BLOCK", 1, 4), rule("w", "BLOCK_INTERACTIVE", 3, 5), rule("rest")))
    world.advance(300)

    assert (world.report(LAB).status, sim.state.violations) == ("in_sync", [])
    assert list(sim.rules(live)) == ["b", "w", "rest"]


def test_a_long_repair_runs_in_slices_within_the_budget_on_one_session(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    for port in range(20):
        sim.add_rule(live, f"old{port}", **wire_ports(port))
    world.publish(lab(*(rule(f"{age}{port}", "ALLOW", port) for port in range(20) for age in ("new", "old"))))
    world.advance(120)

    assert world.report(LAB).status == "in_sync"
    assert len(world.runs) > 1
    assert (sim.api.sessions.logins, len(sim.requests)) == (
        1,
        1 + sum(r["subSystem"] == "API" for r in sim.state.audit),
    )


def test_a_rule_that_fmc_keeps_putting_in_the_wrong_place_fails_across_slices(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    sim.add_rule(live, "a")
    sim.after_write.append(lambda: live.sections["Default"].sort(key=lambda rule: rule.body["name"]))
    world.publish(lab(rule("b", "BLOCK", 1), rule("a")))

    assert (world.report(LAB).status, codes(world, LAB)) == ("failed", ["write_not_stored"])
    assert len(sim.writes) < 12

    world.advance(1800)
    assert world.report(LAB).status == "failed"
    assert 3 <= world.state(LAB).setback.attempts <= 6


@pytest.mark.parametrize("name", ["stop", "a"])
@pytest.mark.parametrize("authoritative", [True, False])
def test_an_interactive_block_of_someone_else_is_not_lifted_unnoticed(world, name, authoritative):
    """It is a new rule, or a declared permit that they changed."""
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("a", "ALLOW", 22), rule("rest"), authoritative=authoritative))
    if name == "a":
        sim.edit_rule(live, name, "oncall", action="BLOCK_INTERACTIVE")
    else:
        sim.add_rule(live, name, "BLOCK_INTERACTIVE", at=0, actor="oncall", **wire_ports(22))
    sim.forbid(live, [Packet(port=22)])
    world.sweep()

    is_drift = authoritative or name == "a"
    assert sim.rules(live)[name]["action"] == ("BLOCK" if is_drift else "BLOCK_INTERACTIVE")
    assert (world.report(LAB).status == "held", sim.state.violations) == (is_drift, [])


@pytest.mark.parametrize("ours", [True, False])
def test_an_interactive_block_goes_if_it_is_ours_or_lifted_and_shows_as_widening(world, ours):
    sim, live = world.sim, world.sim.add_policy("lab")
    sim.add_rule(live, "w", "BLOCK_INTERACTIVE", **wire_ports(22))
    if ours:
        world.publish(lab(rule("w", "BLOCK_INTERACTIVE", 22), rule("rest")))
    world.publish(lab(rule("rest"), lift_restrictions=not ours))
    world.advance(120)

    assert (world.report(LAB).status, list(sim.rules(live))) == ("in_sync", ["rest"])
    changes = [change for run in world.runs for target in run.targets for change in target.changes]
    assert ("remove", "w", "widens") in [(change.action, change.entry, change.effect) for change in changes]


@pytest.mark.parametrize("beside_theirs", [True, False])
@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize("action", ["BLOCK", "BLOCK_INTERACTIVE"])
def test_a_block_that_a_document_puts_above_ten_permits_waits_for_approval(
    world, action, is_new, beside_theirs
):
    sim, live = world.sim, world.sim.add_policy("lab")
    permits, block = [rule(f"p{n}", "ALLOW", 2) for n in range(10)], rule("w", action, 2)
    world.publish(lab(*permits, *([] if is_new else [block]), authoritative=False))
    if beside_theirs:
        sim.add_rule(live, "theirs", "BLOCK", at=0, actor="oncall", **wire_ports(1))
    world.advance(120)
    before = list(sim.rules(live))
    world.publish(lab(block, *permits, authoritative=False))
    world.advance(120)
    assert (world.report(LAB).status, list(sim.rules(live))) == ("held", before)

    decisions.approve(world.client, world.report(LAB).plan_id).carry_out()
    world.advance(120)
    ours = [name for name in sim.rules(live) if name != "theirs"]
    assert (world.report(LAB).status, ours[0]) == ("in_sync", "w")


@pytest.mark.parametrize("action", ["BLOCK", "BLOCK_INTERACTIVE"])
def test_a_permit_that_a_document_puts_above_ten_blocks_waits_for_approval(world, action):
    live, blocks = world.sim.add_policy("lab"), [rule(f"b{n}", action, n + 1) for n in range(10)]
    world.publish(lab(*blocks))
    world.advance(120)
    world.publish(lab(rule("all"), *blocks))
    assert (world.report(LAB).status, "all" in world.sim.rules(live)) == ("held", False)


def publish_and_widen_w_under_an_exception(world, *rules, beside_theirs=True):
    """`w` is then declared, and yet kept as it is."""
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(*rules, authoritative=False))
    if beside_theirs:
        sim.add_rule(live, "theirs", "BLOCK", at=0, actor="oncall", **wire_ports(1))
    allowances.allow(world.client, f"c/{LAB}", "w", seconds=3600, reason="incident").carry_out()
    sim.edit_rule(live, "w", "oncall", **wire_ports(2, 3))
    world.advance(120)
    return live


@pytest.mark.parametrize("action", ["BLOCK", "BLOCK_INTERACTIVE"])
def test_drift_around_an_allowed_block_is_repaired_without_approval(world, action):
    permits = [rule(f"p{n}", "ALLOW", 2) for n in range(10)]
    live = publish_and_widen_w_under_an_exception(world, rule("w", action, 2), *permits)
    before = list(world.sim.rules(live))
    world.sim.move_rule(live, "p9", 2, "mallory")
    world.sim.remove_rule(live, "p4", "mallory")
    world.advance(120)
    assert (world.report(LAB).status, list(world.sim.rules(live))) == ("in_sync", before)


@pytest.mark.parametrize("action", ["BLOCK", "BLOCK_INTERACTIVE"])
def test_an_allowed_block_that_a_document_puts_above_ten_permits_waits_for_approval(world, action):
    permits, block = [rule(f"p{n}", "ALLOW", 2) for n in range(10)], rule("w", action, 2)
    live = publish_and_widen_w_under_an_exception(world, *permits, block)
    before = list(world.sim.rules(live))
    world.publish(lab(block, *permits, authoritative=False))
    assert list(world.sim.rules(live)) == before
    world.advance(3600)
    assert (world.report(LAB).status, list(world.sim.rules(live))) == ("held", before)


@pytest.mark.parametrize("beside_theirs", [True, False])
def test_no_permit_rises_above_an_allowed_interactive_block_that_is_declared_above_it(world, beside_theirs):
    other, block, permit = rule("a", "ALLOW", 9), rule("w", "BLOCK_INTERACTIVE", 2), rule("p", "ALLOW", 2)
    live = publish_and_widen_w_under_an_exception(world, other, block, permit, beside_theirs=beside_theirs)
    world.sim.forbid(live, [Packet(port=2)])
    world.publish(lab(block, permit, other, authoritative=False))
    assert [finding.code for finding in world.report(LAB).findings] == ["grant_sunk"]
    world.advance(3600)
    assert (list(world.sim.rules(live))[-3:], world.sim.state.violations) == (["w", "p", "a"], [])


def test_a_repair_puts_no_permit_above_an_interactive_block_that_is_not_ours(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("p", "ALLOW", 2), rule("q", "ALLOW", 3), authoritative=False))
    sim.add_rule(live, "theirs", "BLOCK_INTERACTIVE", at=0, actor="oncall", **wire_ports(2))
    sim.move_rule(live, "q", 0, "mallory")
    sim.forbid(live, [Packet(port=2)])
    world.advance(120)
    assert (list(sim.rules(live))[-2:], sim.state.violations) == (["theirs", "p"], [])


@pytest.mark.parametrize("action", ["BLOCK", "BLOCK_INTERACTIVE"])
def test_a_block_does_not_leave_its_section_while_that_would_uncover_a_permit_that_is_not_ours(world, action):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("b", action, 2, section="mandatory"), authoritative=False))
    sim.add_rule(live, "theirs", section="Mandatory", actor="oncall", **wire_ports(2))
    sim.forbid(live, [Packet(port=2)])
    world.publish(lab(rule("b", action, 2, section="default"), authoritative=False))
    assert (list(sim.rules(live)), sim.state.violations) == (["b", "theirs"], [])
    assert [finding.code for finding in world.report(LAB).findings] == ["rule_displaced"]


def test_a_held_document_leaves_a_displaced_block_as_it_was_last_edited(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    permits, wider = [rule(name, "ALLOW", 3) for name in "pqrst"], rule("b", "BLOCK", 2, 3)
    world.publish(lab(rule("b", "BLOCK", 2, section="mandatory"), *permits, authoritative=False))
    sim.add_rule(live, "theirs", section="Mandatory", actor="oncall", **wire_ports(2))
    world.publish(lab(wider, *permits, authoritative=False))
    decisions.approve(world.client, world.report(LAB).plan_id).carry_out()
    sim.forbid(live, [Packet(port=3)])
    world.publish(lab(wider, permits[0], authoritative=False))
    assert (codes(world, LAB), sim.state.violations) == (["over_limit", "rule_displaced"], [])


@pytest.mark.parametrize("authoritative", [True, False])
@pytest.mark.parametrize("still_wanted", [True, False])
def test_rules_that_a_repair_left_disabled_count_towards_no_limit(world, authoritative, still_wanted):
    sim, live = world.sim, world.sim.add_policy("lab")
    old, new = ([rule(f"{name}{n}", "ALLOW", n + 1) for n in range(8)] for name in "pq")
    world.publish(lab(*old, authoritative=authoritative))
    world.crash_after_writes(1)
    world.publish(lab(*old, *new, authoritative=authoritative))
    assert [body["enabled"] for body in sim.rules(live).values()] == [True] * 8 + [False] * 8

    wanted = [*old[1:], *new * still_wanted]
    world.publish(lab(*wanted, authoritative=authoritative))
    world.advance(300)
    assert (world.report(LAB).status, list(sim.rules(live))) == ("in_sync", [one["name"] for one in wanted])


@pytest.mark.parametrize("authoritative", [True, False])
def test_the_permits_that_such_a_rule_comes_to_cancel_still_count(world, authoritative):
    sim, live = world.sim, world.sim.add_policy("lab")
    old = [rule(f"p{n}", "ALLOW", n + 1) for n in range(4)]
    world.publish(lab(*old, authoritative=authoritative))
    world.crash_after_writes(1)
    world.publish(lab(*old, rule("q", "ALLOW", 9), authoritative=authoritative))
    assert not sim.rules(live)["q"]["enabled"]

    sim.require(live, [Packet(port=1)])
    world.publish(lab(rule("q", "BLOCK"), *old, authoritative=authoritative))
    world.advance(300)
    assert (codes(world, LAB), sim.state.violations) == (["over_limit"], [])


def actions_in(sim, live):
    return {name: body["action"] for name, body in sim.rules(live).items()}


@pytest.mark.parametrize("section", ["Mandatory", "Default"])
def test_an_interactive_block_that_could_only_sink_past_a_kept_permit_becomes_plain(world, section):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("w", "BLOCK_INTERACTIVE", 2, section="mandatory"), authoritative=False))
    sim.add_rule(live, "their-permit", section="Mandatory", actor="oncall", **wire_ports(2))
    sim.add_rule(live, "their-block", "BLOCK", section=section, actor="oncall", **wire_ports(3))
    sim.forbid(live, [Packet(port=2), Packet(port=3, clicks_through=True)])
    world.publish(lab(rule("w", "BLOCK_INTERACTIVE", 2, 3, section="mandatory"), authoritative=False))
    assert (next(iter(actions_in(sim, live).items())), sim.state.violations) == (("w", "BLOCK"), [])


def test_an_interactive_block_with_no_safe_place_among_kept_rules_is_not_written(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    before, after = (rule("w", "BLOCK_INTERACTIVE", *ports, section="mandatory") for ports in ([2], [2, 3]))
    world.publish(lab(before, rule("rest", "BLOCK"), authoritative=False))
    sim.add_rule(live, "their-permit", section="Mandatory", actor="oncall", **wire_ports(2))
    sim.add_rule(live, "their-block", "BLOCK", actor="oncall", **wire_ports(3))
    writes = len(sim.writes)
    world.publish(lab(after, rule("rest", "BLOCK"), authoritative=False))
    assert ("kept_rule_in_the_way" in codes(world, LAB), len(sim.writes)) == (True, writes)


@pytest.mark.parametrize("edit", ["declared", "altered", "removed"])
def test_an_interactive_block_takes_no_permits_below_the_last_block(world, edit):
    sim, live = world.sim, world.sim.add_policy("lab")
    block = rule("w", "BLOCK_INTERACTIVE", 80)
    others = [rule("p", "ALLOW", 1), rule("q", "ALLOW", 2), rule("rest", "BLOCK")]
    world.publish(lab(*[block] * (edit != "declared"), *others, authoritative=False))
    sim.add_rule(live, "theirs", "BLOCK", actor="oncall", **wire_ports(80))
    sim.require(live, [Packet(port=1), Packet(port=2)])
    if edit == "declared":
        world.publish(lab(block, *others, authoritative=False))
    elif edit == "altered":
        sim.edit_rule(live, "w", "mallory", action="ALLOW")
    else:
        sim.remove_rule(live, "w", "mallory")
    world.advance(120)
    writes = len(sim.writes)
    world.sweep()
    assert (list(actions_in(sim, live).items())[:2], len(sim.writes)) == (
        [("w", "BLOCK"), ("p", "ALLOW")],
        writes,
    )
    assert (world.report(LAB).status, codes(world, LAB)) == ("drifted", ["grant_withheld"])
    assert "below `theirs`" in world.report(LAB).findings[0].message

    sim.remove_rule(live, "theirs", "oncall")
    world.advance(120)
    assert (world.report(LAB).status, actions_in(sim, live)["w"]) == ("in_sync", "BLOCK_INTERACTIVE")
    assert sim.state.violations == []


def with_w(*ports, permits=("p", "q")):
    """With no ports, there is no `w`."""
    block = [rule("w", "BLOCK_INTERACTIVE", *ports)] if ports else []
    return lab(*block, *(rule(name, "ALLOW", 1) for name in permits), authoritative=False)


def withhold_w(world, *, restored=False, **fields):
    """It is new, or someone deleted it, when their block stands at the end."""
    live = world.sim.add_policy("lab")
    world.publish(with_w(*[80] * restored, **fields))
    world.sim.add_rule(live, "theirs", "BLOCK", actor="oncall", **wire_ports(80))
    if restored:
        world.sim.remove_rule(live, "w", "mallory")
    else:
        world.publish(with_w(80, **fields))
    world.advance(120)
    return live


def w_once_their_block_is_gone(world, live):
    world.sim.remove_rule(live, "theirs", "oncall")
    world.advance(120)
    return world.report(LAB).status, actions_in(world.sim, live)["w"]


@pytest.mark.parametrize("writes", [1, 3])
def test_a_withheld_block_stays_ours_when_its_edit_breaks_off(world, writes):
    live = withhold_w(world)
    world.crash_after_writes(writes)
    world.publish(with_w(81))
    world.advance(300)
    assert world.sim.rules(live)["w"]["destinationPorts"] == wire_ports(81)["destinationPorts"]
    assert w_once_their_block_is_gone(world, live) == ("in_sync", "BLOCK_INTERACTIVE")


@pytest.mark.parametrize(("restored", "ports"), [(False, [81]), (True, [])])
def test_a_withheld_block_is_ours_after_its_edit_or_removal_is_undone(world, restored, ports):
    live = withhold_w(world, restored=restored)
    world.publish(with_w(*ports))
    decisions.undo(world.client, world.runs[-1].run).carry_out()
    world.publish(with_w(80))
    decisions.resume(world.client, f"c/{LAB}").carry_out()
    assert w_once_their_block_is_gone(world, live) == ("in_sync", "BLOCK_INTERACTIVE")


def test_a_held_document_leaves_a_withheld_block_as_it_was_last_edited(world):
    live = withhold_w(world, permits="pqrst")
    world.publish(with_w(81, permits="pqrst"))
    world.publish(with_w(81, permits="p"))
    world.sim.remove_rule(live, "w", "mallory")
    world.advance(120)
    assert world.sim.rules(live)["w"]["destinationPorts"] == wire_ports(81)["destinationPorts"]
    assert {change.held for change in world.report(LAB).changes} == {"limit"}


def test_a_block_that_was_once_withheld_is_held_when_someone_makes_it_plain(world):
    live = withhold_w(world)
    w_once_their_block_is_gone(world, live)
    world.sim.edit_rule(live, "w", "oncall", action="BLOCK")
    world.sim.add_rule(live, "theirs", "BLOCK", actor="oncall", **wire_ports(80))
    world.advance(120)
    assert w_once_their_block_is_gone(world, live) == ("held", "BLOCK")


def test_a_move_that_breaks_off_beside_a_permit_that_is_not_ours_leaves_that_one_in_place(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    a, b, block, rest = (
        rule("a", "ALLOW", 1),
        rule("b", "ALLOW", 4),
        rule("x", "BLOCK", 3),
        rule("z", "BLOCK"),
    )
    world.publish(lab(a, b, block, rest, authoritative=False))
    sim.add_rule(live, "theirs", at=2, actor="oncall", **wire_ports(2))
    sim.require(live, [Packet(port=2)])
    world.crash_after_writes(2)
    world.publish(lab(block, a, b, rest, authoritative=False))
    world.advance(300)
    assert (list(sim.rules(live)), sim.state.violations) == (["x", "a", "b", "theirs", "z"], [])


def test_an_allowed_interactive_block_that_no_permit_passes_stays_where_it_is(world):
    other, block = rule("a", "BLOCK_INTERACTIVE", 9), rule("w", "BLOCK_INTERACTIVE", 2)
    live = publish_and_widen_w_under_an_exception(world, other, block, beside_theirs=False)
    world.sim.add_rule(live, "theirs", at=1, actor="oncall", **wire_ports(9))
    world.publish(lab(block, other, authoritative=False))
    assert (world.report(LAB).status, list(world.sim.rules(live))) == ("in_sync", ["a", "theirs", "w"])


@pytest.mark.parametrize(
    ("protected", "edit"),
    [
        pytest.param("ALLOW", ["kept", "p", "b"], id="the interactive block above it goes"),
        pytest.param("BLOCK", ["new", "p", "w", "kept"], id="a new interactive block sinks below it"),
    ],
)
def test_a_declared_permit_that_is_protected_as_something_else_counts_as_kept(open_world, protected, edit):
    world = open_world(protect=["kept"])
    sim, live = world.sim, world.sim.add_policy("lab")
    actions = {"w": "BLOCK_INTERACTIVE", "p": "ALLOW", "kept": protected, "b": "BLOCK"}
    ports = {"w": 2, "p": 2 if protected == "BLOCK" else 1, "kept": 2, "b": 2}
    for name, action in actions.items():
        sim.add_rule(live, name, action, **wire_ports(ports[name]))
    rules = {name: rule(name, action, ports[name]) for name, action in actions.items()}
    rules |= {"kept": rule("kept", "ALLOW", 3), "new": rule("new", "BLOCK_INTERACTIVE", 2)}
    world.publish(lab(*(rules[name] for name in actions)))
    sim.forbid(live, [Packet(port=2)])
    world.publish(lab(*(rules[name] for name in edit)))
    assert (set(sim.rules(live)), sim.state.violations) == (set(edit), [])


def test_a_block_stays_until_the_default_action_that_replaces_it_is_restored(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    permit = rule("a", "ALLOW", 1)
    world.publish(lab(permit, rule("b", "BLOCK", 2), default_action="BLOCK"))
    allowances.allow(world.client, f"c/{LAB}", "default_action", seconds=600, reason="incident").carry_out()
    sim.set_default(live, "TRUST", "oncall")
    sim.forbid(live, [Packet(port=2)])
    world.publish(lab(permit, default_action="BLOCK"))
    report = world.report(LAB)
    assert (report.status, list(sim.rules(live))) == ("held", ["a", "b"])
    assert [(f.code, f.entries) for f in report.findings] == [
        ("restriction_not_in_force", ("default_action",))
    ]

    world.advance(720)
    assert (world.report(LAB).status, list(sim.rules(live)), sim.state.violations) == ("in_sync", ["a"], [])


def test_undo_leaves_a_protected_rule_that_differs_where_it_is(open_world):
    world = open_world(protect=["p"])
    sim, live = world.sim, world.sim.add_policy("lab")
    for name, action in [("a", "ALLOW"), ("p", "ALLOW"), ("w", "BLOCK_INTERACTIVE")]:
        sim.add_rule(live, name, action, **wire_ports(2))
    rules = [rule("a", "ALLOW", 2), rule("p", "ALLOW", 3), rule("w", "BLOCK_INTERACTIVE", 2)]
    world.publish(lab(*rules))
    world.publish(lab(rule("new", "BLOCK", 9), *rules))
    assert list(sim.rules(live)) == ["new", "a", "p", "w"]
    decisions.undo(world.client, world.runs[-1].run).carry_out()
    assert list(sim.rules(live)) == ["a", "p", "w"]


def test_undo_restores_the_other_rules_after_a_run_that_swapped_protected_ones(open_world):
    world = open_world(protect=["k*"])
    sim, live = world.sim, world.sim.add_policy("lab")
    k1, k2, a, b = (rule(name, "ALLOW", port) for port, name in enumerate(["k1", "k2", "a", "b"], 1))
    world.publish(lab(k1, k2, a, b))
    world.publish(lab(k2, k1, b))
    decisions.undo(world.client, world.runs[-1].run).carry_out()
    assert (world.report(LAB).status, list(sim.rules(live))) == ("paused", ["k2", "k1", "a", "b"])


@pytest.mark.parametrize("action", ["ALLOW", "BLOCK_INTERACTIVE"])
def test_undo_puts_no_permit_in_the_place_of_the_block_that_it_was_made_from(world, action):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("b", "BLOCK", 2)))
    sim.add_rule(live, "x", "BLOCK", at=0, actor="oncall", **wire_ports(2))
    world.deliver_events()
    sim.forbid(live, [Packet(port=2), Packet(port=2, clicks_through=True)])
    world.publish(
        lab(rule("b", "BLOCK", 2), rule("x", action, 2), rule("c", "ALLOW", 3), lift_restrictions=True)
    )
    decisions.undo(world.client, world.runs[-1].run).carry_out()
    assert (actions_in(sim, live), sim.state.violations) == ({"x": "BLOCK", "b": "BLOCK"}, [])


def test_a_permit_that_is_named_like_a_temporary_rule_is_drift_with_an_actor(world):
    sim, live = world.sim, world.sim.add_policy("lab")
    world.publish(lab(rule("a", "ALLOW", 1)))
    sim.add_rule(live, f"{temporary_stem('rule:a')}-1", at=0, actor="mallory")
    world.deliver_events()

    assert list(sim.rules(live)) == ["a"]
    assert [(c.cause, c.actor) for c in world.runs[-1].targets[0].changes] == [("drift", "mallory")]


def test_a_repair_is_deployed_and_followed_by_later_invocations(open_world):
    world = open_world(deploy=True)
    (device,) = world.sim.state.devices.values()
    world.publish({"edge.yaml": EXAMPLE + GENERATED_RULE, "objects.yaml": VALUES})
    world.restart()
    assert codes(world, EDGE) == ["deploying", "not_deployed"]

    world.advance(180)
    assert (world.report(EDGE).status, codes(world, EDGE)) == ("in_sync", [])
    assert device.running[-1]["name"] == "vpn-to-bastion"
    assert len(world.sim.api.deployments.jobs) == 1


def test_a_relayed_audit_record_leads_to_a_repair(open_world):
    world = open_world(poll=False)
    world.sim.relays_audit, edge = True, world.sim.policy("edge")
    world.publish({"edge.yaml": EXAMPLE})
    world.sim.add_rule(edge, "rogue", actor="mallory")
    world.deliver_webhooks()

    assert "rogue" not in world.sim.rules(edge)


def test_import_and_then_plan_shows_nothing(start, tmp_path, monkeypatch, capsys):
    adapter = start(rate_limit=None)
    add_objects(adapter.sim)
    adapter.settle(EVERYTHING)
    child = adapter.sim.add_policy("child", "INHERIT_FROM_PARENT", adapter.edge)
    adapter.sim.add_rule(child, "no", "BLOCK_RESET", sendEventsToFMC=True, newComments=["CHG-1"])
    settings = {"version": 1, "connections": {"firewall": adapter.sim.settings()}}
    (tmp_path / "grantkeeper.yaml").write_text(yaml.safe_dump(settings))
    monkeypatch.setenv("GRANTKEEPER_CREDENTIALS_FIREWALL", json.dumps(adapter.sim.credential()))
    adapter.sim.requests.clear()

    assert run(["import", "firewall", "--dir", str(tmp_path)]) == 0
    capsys.readouterr()
    assert run(["plan", str(tmp_path), "--format", "json"]) == 0
    targets = json.loads(capsys.readouterr().out)["targets"]
    assert [(target["status"], target["changes"]) for target in targets] == [("in_sync", [])] * len(targets)
    assert {"access_policy/Global/edge", "access_policy/Global/child"} <= {
        one["target"].partition("/")[2] for one in targets
    }
    assert adapter.sim.writes == []


@pytest.mark.parametrize("relayed", [False, True])
def test_a_renamed_policy_stays_guarded_by_its_events_and_its_repairs_are_deployed(open_world, relayed):
    world = open_world(deploy=True, poll=not relayed, sweep_every="1h")
    sim, edge = world.sim, world.sim.policy("edge")
    world.publish({"edge.yaml": EXAMPLE, "objects.yaml": VALUES})
    edge.name, sim.relays_audit = "retired", relayed
    if relayed:  # a relayed record finds it once a read has seen the new name
        world.reconcile()
    world.advance(60)
    sim.add_rule(edge, "rogue", actor="mallory")
    world.deliver_events()

    assert "rogue" not in sim.rules(edge)
    assert "renamed" in codes(world, EDGE)
    world.advance(180)
    assert (len(sim.api.deployments.jobs), codes(world, EDGE)) == (1, ["renamed"])


def test_a_hold_from_the_first_release_over_rules_with_the_spaced_variable_set_stays_a_hold(monkeypatch):
    clock = FakeClock()
    with seeded(clock=clock, default_set_name="Default Set") as sim:
        world, live = World(sim, clock), sim.add_policy("lab")
        with monkeypatch.context() as first_release:
            for module in (spec, handler):
                first_release.setattr(module, "is_default_set", lambda reference: False)
            world.publish(lab(*(rule(name, variable_set={"name": "Default Set"}) for name in "abcde")))
            world.publish(lab(rule("a", variable_set={"name": "Default Set"})))
        stored = [entry.value for entry in world.state(LAB).memory.incumbents if entry.in_order]
        assert [value["variable_set"] for value in stored] == ["Default Set"] * 5
        sim.requests.clear()
        world.sweep()

        assert (world.report(LAB).status, codes(world, LAB)) == ("held", ["over_limit"])
        assert (list(sim.rules(live)), sim.writes) == (list("abcde"), [])
