"""Random pairs of policies, judged by the simulator's first-match evaluator after every write."""

import random

import pytest

from grantkeeper.model.documents import Mode
from grantkeeper_sandbox.simulators.fmc import FmcSimulator, Packet
from tests.platforms.fmc.builders import policy, rule, wire_ports
from tests.support.adapter import codes
from tests.support.memory import FakeClock
from tests.support.world import World

CASES = 25
PORTS = (1, 2, 3)
PACKETS = [Packet(port=port, clicks_through=click) for port in (*PORTS, 4) for click in (False, True)]
ACTIONS = ["ALLOW"] * 4 + ["BLOCK"] * 4 + ["TRUST", "BLOCK_RESET", "BLOCK_INTERACTIVE", "MONITOR"]
SWITCHES = (
    "categories_tell_owner",
    "categories_tell_section",
    "indexes_count_inherited",
    "orphans_join_category_above",
    "partial_update_merges",
    "policy_name_matches_parts",
    "rewrites_literals",
    "rules_tell_owner",
    "shuffles_members",
    "stray_index_is_refused",
)


def random_content(rng):
    return rng.choice(ACTIONS), rng.sample(PORTS, rng.randint(0, 2)), rng.random() < 0.9


def random_policy(rng, contents, has_parent):
    """Most rules take their content from `contents`, so that two policies have some in common."""
    places = [(section, None) for section in ("mandatory", "default") for _ in range(2)]
    places += [
        (rng.choice(["mandatory", "default", "default"]), n) for n in rng.sample("xy", rng.randint(0, 2))
    ]
    places = sorted(rng.sample(places, len(places)), key=lambda place: place[0] == "default")
    names = rng.sample(sorted(contents), rng.randint(0, 5))
    rules = []
    for name, at in zip(names, sorted(rng.randrange(len(places)) for _ in names), strict=True):
        action, ports, enabled = contents[name] if rng.random() < 0.7 else random_content(rng)
        rules.append(
            rule(name, action, *ports, enabled=enabled, section=places[at][0], category_name=places[at][1])
        )
    default = rng.choice(["BLOCK", "TRUST", *["INHERIT_FROM_PARENT"] * has_parent])
    categories = [{"name": name, "section": section} for section, name in places if name]
    return policy(*rules, categories=categories, default_action=default, lift_restrictions=True)


def seed(sim, name, document, parent):
    live = sim.add_policy(name, document["default_action"], parent)
    sections = {category["name"]: category["section"].title() for category in document["categories"]}
    for one in document["rules"]:
        if category := sections.pop(one["category_name"], None):
            sim.add_category(live, one["category_name"], category)
        ports = wire_ports(*(literal["port"] for literal in one.get("destination_port_literals", ())))
        place = {"section": one["section"].title(), "category": one["category_name"]}
        sim.add_rule(live, one["name"], one["action"], enabled=one["enabled"], **place, **ports)
    for category, section in sections.items():
        sim.add_category(live, category, section)
    return live


def layout(live):
    return [
        (row.section, row.category and row.category.name, row.rule.body["name"], row.rule.body["action"])
        for row in live.own_rows()
    ]


class Pair:
    """A live policy, a document for it, and a policy that holds just what the document says."""

    def __init__(self, adapter, number):
        self.rng = rng = random.Random(number)
        sim, parent = adapter.sim, None
        sim.state.policies.clear()
        sim.after_write.clear()
        adapter.memory.clear()
        for switch in SWITCHES:
            setattr(sim.switches, switch, rng.random() < 0.5)
        if rng.random() < 0.3:
            parent = sim.add_policy("parent", rng.choice(["BLOCK", "TRUST"]))
            sim.add_category(parent, "corporate", "Mandatory")
            sim.add_rule(parent, "above", "MONITOR", category="corporate")
            sim.add_rule(parent, "below", rng.choice(["ALLOW", "BLOCK"]), **wire_ports(1))
        contents = {name: random_content(rng) for name in "abcdef"}
        self.live = seed(sim, "edge", random_policy(rng, contents, bool(parent)), parent)
        self.document = random_policy(rng, contents, bool(parent))
        self.model = seed(sim, "model", self.document, parent)
        self.denied_by_live = set(PACKETS) - sim.passing(self.live, PACKETS)
        self.denied_by_both = self.denied_by_live - sim.passing(self.model, PACKETS)
        self.allowed_by_both = sim.passing(self.live, PACKETS) & sim.passing(self.model, PACKETS)


@pytest.mark.parametrize("crash_after", [None, 1, 3])
def test_no_packet_passes_that_both_deny_and_every_crash_is_recovered(start, crash_after):
    """With `crash_after=1` the worker dies after every single write, and starts again from a fresh read."""
    adapter = start(rate_limit=None)
    for number in range(CASES):
        pair = Pair(adapter, f"{crash_after}/{number}")
        adapter.sim.forbid(pair.live, list(pair.denied_by_both))
        rounds = next(n for n in range(60) if not adapter.repair(pair.document, crash_after=crash_after))

        assert adapter.sim.state.violations == [], number
        assert rounds <= 1 or crash_after, number
        assert layout(pair.live) == layout(pair.model), number
        assert adapter.sim.passing(pair.live, PACKETS) == adapter.sim.passing(pair.model, PACKETS), number


@pytest.mark.parametrize("crash_after", [None, 1, 3])
def test_no_packet_is_stopped_that_both_allow(start, crash_after):
    adapter = start(rate_limit=None)
    for number in range(CASES):
        pair = Pair(adapter, f"outage/{crash_after}/{number}")
        adapter.sim.require(pair.live, list(pair.allowed_by_both))
        adapter.sim.forbid(pair.live, list(pair.denied_by_both))
        assert any(not adapter.repair(pair.document, crash_after=crash_after) for _ in range(60)), number

        assert adapter.sim.state.violations == [], number
        assert layout(pair.live) == layout(pair.model), number


@pytest.mark.parametrize("number", range(12))
def test_the_engine_opens_and_stops_nothing_at_one_write_a_slice(number):
    rng, clock = random.Random(f"engine/{number}"), FakeClock()
    contents = {name: random_content(rng) for name in "abcdef"}
    before, after = (random_policy(rng, contents, has_parent=False) for _ in range(2))
    with FmcSimulator(clock=clock, rate_limit=None) as sim:
        live, model = seed(sim, "edge", before, None), seed(sim, "model", after, None)
        world = World(sim, clock, limits={"per_target": 100, "per_connection": 1000})
        world.publish({"edge.json": before})
        at_start, in_goal = sim.passing(live, PACKETS), sim.passing(model, PACKETS)
        sim.require(live, list(at_start & in_goal))
        sim.forbid(live, list(set(PACKETS) - at_start - in_goal))
        sim.after_write.append(lambda: clock.sleep(40))
        world.publish({"edge.json": after})
        world.advance(1800)

        assert sim.state.violations == []
        assert (world.report("access_policy/Global/edge").status, layout(live)) == ("in_sync", layout(model))


@pytest.mark.parametrize("mode", [Mode.ENFORCE, Mode.TIGHTEN])
def test_rules_that_are_kept_never_change_and_the_goal_around_them_is_stable(start, mode):
    adapter = start({"mode": mode}, rate_limit=None)
    for number in range(CASES):
        pair = Pair(adapter, f"{mode}/{number}")
        declared = {one["name"] for one in pair.document["rules"]}
        strangers = {
            name: body for name, body in adapter.sim.rules(pair.live).items() if name not in declared
        }
        places = [place for place in layout(pair.live) if place[2] in strangers]
        document = pair.document | {"authoritative": False}
        plan = adapter.plan(document)
        goal = goal_policy(adapter.sim, plan, pair.live.parent)
        denied = pair.denied_by_live - adapter.sim.passing(goal, PACKETS)
        adapter.sim.forbid(pair.live, list(pair.denied_by_live if mode is Mode.TIGHTEN else denied))
        allowed = adapter.sim.passing(goal, PACKETS) - pair.denied_by_live
        adapter.sim.require(pair.live, list(allowed))
        adapter.write(plan)
        assert adapter.sim.state.violations == [], number
        adapter.sim.after_write.pop()

        # A declared grant may rise again once the restrictions around it stand in their final sections.
        if mode is Mode.ENFORCE:
            adapter.sim.after_write.clear()
            adapter.sim.forbid(pair.live, list(pair.denied_by_both & denied))
        plan = adapter.plan(document)
        plan = adapter.plan(document) if adapter.write(plan) else adapter.plan_for(plan.observation)
        assert adapter.sim.state.violations == [], number
        assert plan.changes == [], number
        assert strangers.items() <= adapter.sim.rules(pair.live).items(), number
        assert sorted(places, key=str) == sorted((p for p in layout(pair.live) if p[2] in strangers), key=str)


def test_a_declared_block_that_is_protected_as_something_else_lets_nothing_through(start):
    adapter, waiting = start(rate_limit=None), 0
    for number in range(CASES):
        pair = Pair(adapter, f"protected/{number}")
        if not pair.document["rules"]:
            continue
        name, declared = "kept", pair.rng.choice(pair.document["rules"])
        action = pair.rng.choice(["BLOCK", "BLOCK_INTERACTIVE"])
        declared |= rule(name, action, *pair.rng.sample(PORTS, 2), enabled=True)
        action, ports = pair.rng.choice(ACTIONS[4:]), pair.rng.sample(PORTS, 2)
        enabled = action != "TRUST"  # what a protected permit passes is not the document's to deny
        adapter.sim.add_rule(pair.live, name, action, enabled=enabled, **wire_ports(*ports))
        model = seed(adapter.sim, "with the block", pair.document, pair.live.parent)
        allowed = adapter.sim.passing(pair.live, PACKETS) | adapter.sim.passing(model, PACKETS)
        clicked = {p for p in PACKETS if action == "BLOCK_INTERACTIVE" and p.clicks_through}
        adapter.sim.forbid(pair.live, list(set(PACKETS) - allowed - clicked))
        adapter.configure(protect=[name])

        plan = adapter.plan(pair.document)
        adapter.write(plan)
        assert adapter.sim.state.violations == [], number
        waiting += "restriction_not_in_force" in codes(plan.findings)
    assert waiting


def test_an_edit_of_one_block_among_kept_rules_lets_nothing_through(start):
    """The block may come to match more, which sinks no kept permit, and may move as well."""
    adapter, written = start(rate_limit=None), 0
    sim, blocks = adapter.sim, ["BLOCK", "BLOCK_RESET", "BLOCK_INTERACTIVE"]
    for number in range(CASES):
        rng = random.Random(f"one block/{number}")
        sim.state.policies.clear()
        sim.after_write.clear()
        adapter.memory.clear()
        rules = [rule(name, rng.choice(ACTIONS), *rng.sample(PORTS, rng.randint(1, 2))) for name in "ac"]
        at, ports = rng.randint(0, 2), rng.sample(PORTS, rng.randint(1, 2))
        live = sim.add_policy("edge", "BLOCK")
        before = [*rules[:at], rule("b", rng.choice(blocks), *ports), *rules[at:]]
        adapter.repair(policy(*before, rule("rest", "BLOCK"), authoritative=False))
        sim.add_rule(live, "below it", at=at + 1, **wire_ports(ports[0]))
        for name in rng.sample("xyz", rng.randint(0, 1)):
            action, theirs = rng.choice(ACTIONS), rng.sample(PORTS, rng.randint(1, 2))
            sim.add_rule(live, name, action, at=rng.randint(0, 4), **wire_ports(*theirs))

        at = rng.choice([at, rng.randint(0, 2)])
        ports = rng.choice([PORTS, rng.sample(PORTS, rng.randint(1, 2))])
        after = [*rules[:at], rule("b", rng.choice(blocks), *ports), *rules[at:], rule("rest", "BLOCK")]
        document = policy(*after, authoritative=False)
        spelt_out = (one | {"enabled": True, "section": "default", "category_name": None} for one in after)
        model = seed(sim, "model", policy(*spelt_out, categories=[], default_action="BLOCK"), None)
        sim.forbid(live, list(set(PACKETS) - sim.passing(live, PACKETS) - sim.passing(model, PACKETS)))
        written += bool(adapter.repair(document))
        assert sim.state.violations == [], number
    assert written > CASES / 2


def goal_policy(sim, plan, parent):
    default = next(entry for entry in plan.goal.entries if entry.key == "default_action")
    goal = sim.add_policy("goal", default.value["action"], parent)
    for entry in plan.goal.entries:
        if entry.in_order:
            spec = entry.detail["spec"]
            ports = wire_ports(*(literal["port"] for literal in spec.get("destination_port_literals", ())))
            sim.add_rule(goal, entry.label, spec["action"], enabled=spec["enabled"], **ports)
    return goal
