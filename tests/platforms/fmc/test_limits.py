"""Which edits of a policy count towards the limits, through the real engine."""

import pytest

from grantkeeper.operations import decisions
from grantkeeper_sandbox.simulators.fmc import Packet
from tests.platforms.fmc.builders import LAB, codes, lab, rule, wire_ports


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
