"""The order and cost of writes, and what happens when FMC or someone else interferes."""

import pytest

from grantkeeper.model.errors import EntryRefused, PlatformError, Unavailable
from grantkeeper.platforms.fmc.kinds.access_policy.kind import AccessPolicyKind
from grantkeeper_sandbox.simulators.faults import answer, answer_after_applying, preceded_by
from grantkeeper_sandbox.simulators.fmc import Packet
from grantkeeper_sandbox.simulators.fmc.replies import PARALLEL, TIMED_OUT, error
from grantkeeper_sandbox.simulators.wire import Response
from tests.platforms.fmc.builders import policy, rule, wire_ports
from tests.support.adapter import codes


def methods(sim):
    return [request.method for request in sim.writes]


def test_a_widened_permit_is_rewritten_in_place_and_keeps_its_comments(adapter, sim, edge):
    sim.add_rule(edge, "a", newComments=["CHG-1"])
    before = sim.rules(edge)["a"]
    adapter.settle(policy(rule("a", "ALLOW", 443)))

    after = sim.rules(edge)["a"]
    assert methods(sim) == ["POST", "PUT", "PUT", "DELETE"]  # its stand-in comes, works, and goes
    assert (after["id"], after["commentHistoryList"]) == (before["id"], before["commentHistoryList"])


def test_a_changed_block_works_until_its_successor_does(adapter, sim, edge):
    sim.add_rule(edge, "b", "BLOCK", **wire_ports(22))
    sim.add_rule(edge, "rest")
    sim.forbid(edge, [Packet(port=22)])
    document = policy(rule("b", "BLOCK", 22, 23), rule("rest"))
    adapter.repair(document, crash_after=2)

    (temporary,) = (entry for entry in adapter.read(document).live if entry.scaffolding)
    assert len(temporary.label) <= 30
    assert [one["name"] for one in adapter.imported("access_policy/Global/edge")["rules"]] == ["b", "rest"]
    adapter.settle(document)
    assert methods(sim) == ["POST", "PUT", "PUT", "DELETE"]
    assert list(sim.rules(edge)) == ["b", "rest"]
    assert sim.state.violations == []


def test_a_temporary_rule_goes_when_the_document_changes_its_mind(adapter, sim, edge):
    sim.add_rule(edge, "b", "BLOCK", **wire_ports(22))
    adapter.repair(policy(rule("b", "BLOCK", 23)), crash_after=2)
    adapter.settle(policy(rule("b", "BLOCK", 24), authoritative=False))

    assert list(sim.rules(edge)) == ["b"]


def test_many_rules_go_in_batches(adapter, sim, edge):
    for number in range(120):
        sim.add_rule(edge, f"rogue-{number}")
    adapter.settle(policy(*(rule(f"r{number}", "ALLOW", number) for number in range(60))))

    assert methods(sim) == ["POST"] * 2 + ["PUT"] * 2 + ["DELETE"] * 2


@pytest.mark.parametrize("action", ["ALLOW", "BLOCK"])
@pytest.mark.parametrize("exists", [False, True])
def test_a_reference_that_is_silently_dropped_never_yields_an_enabled_rule(
    adapter, sim, edge, action, exists
):
    host = sim.add_object("Host", "web", value="192.0.2.10")
    sim.state.doomed.add(host["id"])
    if exists:
        sim.add_rule(edge, "a", action, **wire_ports(1))
    seen = []
    sim.after_write.append(lambda: seen.extend(sim.rules(edge).values()))

    with pytest.raises(PlatformError, match="did not store `destination_network_objects`") as refusal:
        adapter.repair(policy(rule("a", action, destination_network_objects=[{"name": "web"}])))
    matching_anything = [stored for stored in seen if "destinationPorts" not in stored]
    assert matching_anything
    assert not any(stored["enabled"] for stored in matching_anything)
    assert list(sim.rules(edge)) == (["a"] if exists else [])
    # Without a block, the permits below it must not go ahead.
    assert isinstance(refusal.value, EntryRefused) == (action == "ALLOW")


@pytest.mark.parametrize("old", [False, True])
def test_enabling_a_rule_sends_no_reference_again_where_fmc_has_partial_updates(start, old):
    adapter = start(old=old)
    adapter.sim.add_object("Host", "web")
    adapter.settle(policy(*(rule(name, destination_network_objects=[{"name": "web"}]) for name in "ab")))

    assert ["destinationNetworks" in body for body in adapter.sim.writes[-1].json()] == [old] * 2
    assert all("destinationNetworks" in stored for stored in adapter.sim.rules(adapter.edge).values())


def test_a_wrong_type_is_corrected_from_the_list(adapter, sim, edge):
    host = sim.add_object("Host", "web")
    adapter.settle(policy(rule("a", source_network_objects=[{"id": host["id"], "type": "HostObject"}])))

    assert sim.rules(edge)["a"]["sourceNetworks"]["objects"][0]["type"] == "Host"


@pytest.mark.parametrize("atomic", [False, True])
def test_the_rule_that_spoils_a_batch_is_named(start, atomic):
    adapter = start(bulk_create_is_atomic=atomic)

    with pytest.raises(EntryRefused, match="`bad`: FMC refused: Unprocessable Entity"):
        adapter.repair(policy(rule("a"), rule("bad", other_fields='{"unheardOf": 1}'), rule("c")))


@pytest.mark.parametrize("status", [400, 429])
def test_a_parallel_write_is_tried_again(adapter, sim, status):
    sim.inject(answer(error(status, PARALLEL)), sim.is_write)

    assert adapter.settle(policy(rule("a"))) == 2


def test_a_write_whose_outcome_is_unknown_is_not_replayed(adapter, sim):
    sim.inject(answer_after_applying(TIMED_OUT), sim.is_write)

    with pytest.raises(Unavailable):
        adapter.repair(policy(rule("a")))
    adapter.settle(policy(rule("a")))
    assert methods(sim) == ["POST", "PUT"]


def test_a_write_that_never_sticks_ends_in_an_error(adapter, sim):
    sim.inject(answer(Response.json({})), lambda request: request.method == "PUT", times=-1)

    with pytest.raises(PlatformError, match="accepts our writes to enable `a`"):
        adapter.repair(policy(rule("a")))


@pytest.mark.parametrize("name", ["emergency", "b"])
@pytest.mark.parametrize("status", [400, 422])
def test_a_block_added_during_a_repair_is_left_to_the_next_plan(start, name, status):
    adapter = start(duplicate_status=status)
    sim, edge = adapter.sim, adapter.edge
    sim.inject(preceded_by(lambda: sim.add_rule(edge, name, "BLOCK", actor="oncall")), sim.is_write)

    with pytest.raises(Unavailable, match="someone else changed the policy"):
        adapter.repair(policy(rule("a"), rule("b")))
    assert sim.rules(edge)[name]["action"] == "BLOCK"
    assert methods(sim) == ["POST"]


@pytest.mark.parametrize("refuses", [False, True])
@pytest.mark.parametrize("rogues", ["a", "abc"])
def test_a_rule_that_someone_else_just_deleted_is_no_error(start, refuses, rogues):
    adapter = start(bulk_delete_refuses_unknown=refuses)
    for name in rogues:
        adapter.sim.add_rule(adapter.edge, name)
    adapter.sim.inject(preceded_by(lambda: adapter.sim.remove_rule(adapter.edge, "a")), adapter.sim.is_write)
    adapter.settle(policy())

    assert adapter.sim.rules(adapter.edge) == {}


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("refused", [True, False])
def test_inherited_rules_are_counted_and_never_written(start, counted, refused):
    adapter = start(indexes_count_inherited=counted, stray_index_is_refused=refused)
    sim, parent = adapter.sim, adapter.sim.add_policy("parent")
    adapter.edge.parent = parent
    sim.add_category(parent, "corporate", "Mandatory")
    for name in ("p1", "p2", "p3"):
        sim.add_rule(parent, name, category="corporate")
    for name in "ac":
        sim.add_rule(adapter.edge, name)
    before, document = sim.rules(adapter.edge), policy(rule("a"), rule("b"), rule("c"))
    adapter.settle(document)

    assert list(sim.rules(adapter.edge)) == ["a", "b", "c"]
    assert before.items() <= sim.rules(adapter.edge).items()
    assert sim.state.violations == []
    assert [kept.entry for kept in adapter.report(document).kept] == ["parent/p1", "parent/p2", "parent/p3"]


@pytest.mark.parametrize("counted", [True, False])
def test_a_category_finds_its_place_in_a_child_however_inherited_rules_are_counted(start, counted):
    adapter = start(indexes_count_inherited=counted, categories_tell_section=True)
    sim, parent = adapter.sim, adapter.sim.add_policy("parent")
    adapter.edge.parent = parent
    sim.add_rule(parent, "p1", section="Mandatory")
    for name, section in [("a", "Mandatory"), ("c", "Mandatory"), ("d", "Default")]:
        sim.add_rule(adapter.edge, name, section=section)
    a, c = (rule(name, section="mandatory") for name in "ac")
    categories = [{"name": "x", "section": "mandatory"}]
    adapter.settle(policy(a, rule("b", category_name="x"), c, rule("d"), categories=categories))

    assert list(sim.rules(adapter.edge)) == ["a", "b", "c", "d"]


def test_a_locked_policy_is_not_written(adapter, sim, edge):
    edge.locked_by = "netops1"

    with pytest.raises(PlatformError, match="blocked by netops1"):
        adapter.repair(policy(rule("a")))
    assert sim.writes == []


def test_change_management_is_reported_in_fmcs_words(start):
    with pytest.raises(PlatformError, match="Open a ticket first"):
        start(tickets_required=True).repair(policy(rule("a")))


def test_default_action_settings_that_are_not_given_are_left_alone(adapter, sim, edge):
    ips = sim.add_object("IntrusionPolicy", "ips")
    sim.set_default(edge, "PERMIT", intrusionPolicy=ips, logBegin=True, logEnd=True, sendEventsToFMC=True)
    assert adapter.report(policy()).changes == []
    adapter.settle(policy(default_action="BLOCK"))

    assert (edge.default["action"], edge.default["logBegin"], edge.default["logEnd"]) == (
        "BLOCK",
        True,
        False,
    )


def test_a_permit_stays_below_a_kept_block_of_a_later_section(adapter, sim, edge):
    sim.add_category(edge, "incident")
    sim.add_rule(edge, "emergency", "BLOCK", category="incident", **wire_ports(22))
    sim.forbid(edge, [Packet(port=22)])
    document = policy(rule("new", section="mandatory"))
    adapter.settle(document)

    assert list(sim.rules(edge)) == ["emergency", "new"]
    assert edge.category("incident")
    assert "rule_displaced" in codes(adapter.report(document).findings)
    assert sim.state.violations == []


def test_a_goal_that_would_move_a_kept_rule_is_refused(adapter, sim, edge, monkeypatch):
    monkeypatch.setattr(AccessPolicyKind, "moves_kept", True)  # or the plan would not ask for it
    sim.add_rule(edge, "ours", "BLOCK", **wire_ports(1))
    sim.add_rule(edge, "theirs")
    sim.add_rule(edge, "their-block", "BLOCK")
    sim.add_rule(edge, "last", "BLOCK", **wire_ports(2))
    before = sim.rules(edge)

    with pytest.raises(PlatformError, match="which is kept"):
        adapter.repair(policy(rule("ours", "BLOCK", 3), rule("last", "BLOCK", 2), authoritative=False))
    assert sim.rules(edge) == before


def test_tighten_turns_a_rogue_interactive_block_into_a_plain_one(start):
    adapter = start({"mode": "tighten"})
    adapter.sim.add_rule(adapter.edge, "warn", "BLOCK_INTERACTIVE")
    adapter.sim.add_rule(adapter.edge, "rest")
    adapter.repair(policy(rule("rest")))

    assert [stored["action"] for stored in adapter.sim.rules(adapter.edge).values()] == ["BLOCK", "ALLOW"]


def test_a_new_permit_goes_below_an_interactive_block_that_is_held(adapter, sim, edge):
    sim.add_rule(edge, "stop", "BLOCK_INTERACTIVE", **wire_ports(22))
    sim.forbid(edge, [Packet(port=22)])
    adapter.settle(policy(rule("new")))

    assert (list(sim.rules(edge)), sim.state.violations) == (["stop", "new"], [])


def test_tighten_adds_no_interactive_block(start):
    adapter = start({"mode": "tighten"})

    assert adapter.plan(policy(rule("warn", "BLOCK_INTERACTIVE"))).changes == []


def test_an_interactive_block_that_would_sink_stays_above_the_permits_below_it(adapter, sim, edge):
    sim.add_rule(edge, "warn", "BLOCK_INTERACTIVE", **wire_ports(2))
    sim.add_rule(edge, "rest")
    sim.add_rule(edge, "theirs", "BLOCK", **wire_ports(1))
    sim.forbid(edge, [Packet(port=2)])
    adapter.settle(policy(rule("warn", "BLOCK_INTERACTIVE", 2, 3), rule("rest")))

    assert (list(sim.rules(edge)), sim.state.violations) == (["warn", "rest", "theirs"], [])


@pytest.mark.parametrize(("old", "new"), [("BLOCK", "BLOCK_INTERACTIVE"), ("BLOCK_INTERACTIVE", "BLOCK")])
def test_a_kept_permit_stays_below_the_block_that_replaces_another(adapter, sim, edge, old, new):
    adapter.settle(policy(rule("old", old, 2)))
    sim.add_rule(edge, "theirs")
    sim.forbid(edge, [Packet(port=2)])
    adapter.settle(policy(rule("new", new, 2), authoritative=False))

    assert (list(sim.rules(edge)), sim.state.violations) == (["new", "theirs"], [])


def test_a_finding_lists_the_rule_that_it_names(adapter):
    (unknown,) = adapter.read(policy(rule("a", source_zones=[{"name": "nowhere"}]))).unresolved
    with pytest.raises(PlatformError) as refusal:
        adapter.repair(policy(rule("b", "BLOCK", other_fields='{"unheardOf": 1}')))

    assert (unknown.entries, refusal.value.finding.entries) == (("a",), ("b",))


def test_the_rule_that_spoils_a_batch_is_named_at_one_write_a_slice(start):
    adapter = start(bulk_create_is_atomic=True)
    document = policy(rule("a"), rule("bad", other_fields='{"unheardOf": 1}'), rule("c"))
    for _ in range(3):
        adapter.repair(document, crash_after=1)

    with pytest.raises(EntryRefused, match="`bad`"):
        adapter.repair(document, crash_after=1)
