"""A sweep skips the targets that it can prove unchanged, and nothing slips past it that way."""

import json
from dataclasses import replace
from functools import cached_property

import pytest

from grantkeeper.engine.catalog import code_version
from grantkeeper.engine.ports import LOST_STATE
from grantkeeper.engine.reconcile import unchanged
from grantkeeper.engine.watch import run as watch
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.model.text import format_time
from grantkeeper.model.watch import BlindSpot
from grantkeeper.operations import decisions, unreviewed
from grantkeeper.platforms.cloudstack.client import Client
from grantkeeper.platforms.cloudstack.kinds.role import AccountRoleHandler, AccountRoleKind
from grantkeeper.platforms.cloudstack.watchers.roles import RoleWatcher
from grantkeeper.platforms.handlers import SharedReader
from grantkeeper.platforms.spacelift.kinds.user import UserHandler
from grantkeeper.platforms.vsphere.kinds.entity import EntityHandler
from tests.rigs import cloudstack, spacelift, vsphere
from tests.support.site import HOUR, open_site
from tests.support.world import Crash

TARGETS = 4
STAMPED = [cloudstack.RoleRig, vsphere.EntityRig, spacelift.UserRig]
on_each_platform = pytest.mark.parametrize("proven", STAMPED, indirect=True, ids=lambda rig: rig.kind)
with_principals = pytest.mark.parametrize("proven", STAMPED[1:], indirect=True, ids=lambda rig: rig.kind)


@pytest.fixture
def proven(request, monkeypatch):
    """Targets with the items 1 to 3, which the next sweep skips. Each has had its turn to be planned."""
    monkeypatch.setattr(unchanged, "FEWEST_TARGETS", TARGETS)
    monkeypatch.setattr(watch, "FEWEST_STAMPED", 1)
    with open_site(getattr(request, "param", cloudstack.RoleRig), poll=False) as site:
        site.manage([1, 2, 3], targets=TARGETS)
        while site.world.connection_state().proof_turn < TARGETS:
            sweep(site)
        yield site


def sweep(site, times=1):
    """With every event lost. Returns how many targets the last sweep skipped."""
    for _ in range(times):
        site.world.drop_events()
        site.world.queue.bodies.clear()
        before = site.world.counts["TargetsSkipped"]
        site.world.sweep_now()
    return site.world.counts["TargetsSkipped"] - before


def edit_state(site, **fields):
    item = site.world.table.connections["c"]
    item["state"] = json.dumps(json.loads(item["state"]) | fields).encode()


def give_turn(site, target):
    edit_state(site, proof_turn=target)


def crash_after(site, calls, work):
    """Returns whether `work` made so many calls to AWS."""
    world, last = site.world, len(site.world.calls) + calls
    usual = world.watch

    def watch(name, call):
        if len(world.calls) > last:
            raise Crash
        return call()

    world.watch = watch
    work()
    world.watch = usual
    has_crashed = len(world.calls) > last
    site.clock.sleep(130)  # the lease runs out, and the message is not yet back
    return has_crashed


@on_each_platform
def test_a_cold_worker_skips_without_reading_a_state_or_making_an_observation(proven, monkeypatch):
    for handler in (AccountRoleHandler, EntityHandler, UserHandler):
        monkeypatch.setattr(handler, "observe", None)
    proven.world.restart()
    proven.world.calls.clear()
    read = proven.world.counts["TargetsRead"]

    assert sweep(proven) == TARGETS == proven.world.counts["TargetsRead"] - read
    assert {"table.target_states", "table.save", "bucket.put"}.isdisjoint(proven.world.calls)


@on_each_platform
def test_drift_without_an_event_is_repaired_and_the_other_targets_stay_skipped(proven):
    proven.rig.add(1, 7)
    proven.rig.remove(2, 3)

    assert sweep(proven) == TARGETS - 2
    assert [proven.items(1), proven.items(2)] == [[1, 2, 3], [1, 2, 3]]
    assert sweep(proven, 2) == TARGETS


def test_the_watch_does_not_repeat_a_bulk_read_that_took_a_whole_slice(proven, monkeypatch):
    lists, rules = [], Client.rules
    monkeypatch.setattr(Client, "rules", lambda *a: lists.append(a[1]) or proven.clock.sleep(11) or rules(*a))
    assert (sweep(proven), lists) == (TARGETS, [None])


def test_a_namesake_without_rules_is_seen(proven):
    proven.sim.create_role("t1", type="DomainAdmin")
    sweep(proven)
    assert "ambiguous_role" in proven.codes(1)


def test_a_flipped_rule_is_seen(proven):
    proven.sim.flip_rule(proven.rig.roles[1], proven.rig.label(1, 2), "deny", "mallory")
    sweep(proven)
    assert proven.status(1) == "held"


@on_each_platform
def test_a_name_that_no_longer_resolves_is_seen(proven):
    proven.rig.rename(1, "other")
    sweep(proven)
    assert "renamed" in proven.codes(1)
    assert sweep(proven, 2) == TARGETS - 1


@pytest.mark.parametrize("proven", [vsphere.EntityRig], indirect=True)
def test_a_renamed_role_is_seen_on_the_folders_that_give_it(proven):
    proven.sim.set_role("auditor", ["Datastore.Browse"])
    document = proven.document(0, [1, 2, 3])
    document["permissions"][0]["role"] = "auditor"
    proven.world.publish({"t0.json": document})
    assert sweep(proven, 2) == TARGETS

    proven.sim.rename_role("auditor", "other")
    sweep(proven)
    assert proven.status(0) == "invalid"


@pytest.mark.parametrize("proven", [spacelift.UserRig], indirect=True)
def test_a_declared_name_that_comes_to_mean_something_else_is_seen(proven):
    """The binding has expired, and so it is not live. Only what the document's name means has changed."""
    space = proven.sim.add_space("spare")
    document = proven.document(1, [1, 2, 3])
    document["bindings"].append({"space": "spare", "role": "READ", "expires": "2001-01-01T00:00Z"})
    proven.world.publish({"t1.json": document})
    assert sweep(proven, 2) == TARGETS

    space.name = "other"
    proven.sim.add_space("spare")
    assert sweep(proven) == TARGETS - 1


@pytest.mark.parametrize("proven", [vsphere.EntityRig], indirect=True)
def test_the_root_folder_has_no_stamp(proven, monkeypatch):
    root = {"kind": "vsphere.entity", "path": "/", "authoritative": False, "permissions": []}
    proven.world.publish({"root.json": root})
    sweep(proven, 3)
    observed, observe = [], EntityHandler.observe
    monkeypatch.setattr(EntityHandler, "observe", lambda *a: observed.append(a[1].target) or observe(*a))
    assert (sweep(proven), observed) == (TARGETS + 1, ["entity/"])


def test_a_role_that_becomes_our_own_role_is_seen(proven, monkeypatch):
    identity = Client.identity.func
    ours = cached_property(lambda client: replace(identity(client), role_id=proven.rig.roles[1].id))
    ours.__set_name__(Client, "identity")
    monkeypatch.setattr(Client, "identity", ours)
    sweep(proven)
    assert "own_role" in proven.codes(1)


def test_a_new_credential_plans_every_target(proven):
    proven.world.login()
    assert [sweep(proven), sweep(proven)] == [0, TARGETS]


def test_a_target_with_a_late_event_to_account_for_is_planned(proven):
    edit_state(proven, covered={proven.ids[1]: {"at": proven.clock.time}})
    assert sweep(proven) == TARGETS - 1
    assert proven.world.connection_state().covered == {}


def test_a_new_state_is_not_proven_by_the_sweep_that_stores_it(proven):
    del proven.world.table.targets["c"][proven.ids[1]]
    proven.world.login()
    assert [sweep(proven), sweep(proven), sweep(proven)] == [0, TARGETS - 1, TARGETS]


def test_what_only_the_kind_can_tell_from_a_read_is_seen(proven, monkeypatch):
    refusal = Finding("own_role", "it has become ours", Severity.REFUSAL)
    monkeypatch.setattr(AccountRoleKind, "findings", lambda *_: [refusal])
    proven.seed(9, [1])  # any change on the platform ends the stamp
    assert sweep(proven) == 0
    assert proven.status(2) == "invalid"


def test_a_kind_that_adjusts_its_goal_is_never_skipped(proven, monkeypatch):
    monkeypatch.setattr(AccountRoleKind, "feasible", lambda self, observation, goal: goal)
    proven.seed(9, [1])
    assert sweep(proven, 2) == 0


def test_a_target_that_asks_to_be_read_again_is_never_skipped(proven, monkeypatch):
    observe = AccountRoleHandler.observe
    monkeypatch.setattr(AccountRoleHandler, "observe", lambda *a: replace(observe(*a), recheck_in=9 * HOUR))
    proven.world.configure(mode="observe")
    assert sweep(proven, 3) == 0


def test_an_observation_that_changes_the_adapters_notes_is_not_left_out(proven, monkeypatch):
    observe = AccountRoleHandler.observe

    def noting(handler, wanted, directory):
        notes = handler.connector.link.notes
        notes["owed"] = wanted.target == "role/t0"  # the next target takes it back
        observed.append(wanted.target)
        return observe(handler, wanted, directory)

    observed = []
    monkeypatch.setattr(AccountRoleHandler, "observe", noting)
    proven.seed(9, [1])
    sweep(proven, 2)
    observed.clear()
    sweep(proven)
    assert observed == ["role/t0", "role/t1"]


def test_a_reader_cannot_leave_out_a_target_whose_stamp_is_not_known(proven, monkeypatch):
    monkeypatch.setattr(SharedReader, "observe_unless", lambda self, wanted, *_: (None for _ in wanted))
    with pytest.raises(AssertionError):
        sweep(proven)


@pytest.mark.parametrize("last_sweep", [9 * HOUR, 60])
def test_an_expiry_is_met_on_time_or_by_the_first_sweep_after_an_outage(proven, last_sweep):
    document, at = proven.document(1, [1, 2, 3]), int(proven.clock.time + 10 * HOUR)
    document["rules"][0]["expires"] = format_time(at)
    proven.world.publish({"t1.json": document})
    sweep(proven, 2)
    proven.clock.time = at - last_sweep
    assert sweep(proven) == TARGETS

    proven.clock.time = at + 1
    proven.world.tick()  # a minute after a sweep, only a timer makes the connection due
    proven.world.drain()
    assert proven.items(1) == [2, 3]


def test_proofs_from_a_clock_that_was_ahead_are_dropped(proven):
    proven.clock.sleep(HOUR)
    assert sweep(proven) == TARGETS
    proven.clock.sleep(-HOUR)
    assert sweep(proven) == 0


def test_an_edit_of_a_document_or_a_list_is_met_though_its_event_is_lost(proven):
    def share(items):
        shared = {"kind": "list", "name": "all", "entries": proven.document(1, items)["rules"]}
        proven.world.bucket.put("desired/lists.json", json.dumps(shared).encode())

    share([1, 2, 3])
    proven.world.upload({"t1.json": proven.document(1, []) | {"rules": [{"include": "all"}]}})
    sweep(proven)
    assert proven.report(1).document.uses  # though its entries are the same
    assert sweep(proven, 2) == TARGETS

    share([1, 2])
    sweep(proven)
    assert proven.items(1) == [1, 2]


@pytest.mark.parametrize("proven", [vsphere.EntityRig], indirect=True)
def test_someone_who_leaves_a_team_loses_access_though_the_event_is_lost(proven):
    def share(items):
        members = [{"c": one["principal"]} for one in proven.document(1, items)["permissions"]]
        team = {"kind": "team", "name": "sre", "members": members}
        proven.world.bucket.put("desired/teams.json", json.dumps(team).encode())

    share([1, 2, 3])
    role = proven.document(1, [1])["permissions"][0]["role"]
    proven.world.upload(
        {"t1.json": proven.document(1, []) | {"permissions": [{"team": "sre", "role": role}]}}
    )
    assert sweep(proven, 3) == TARGETS

    share([1, 2])
    sweep(proven)
    assert proven.items(1) == [1, 2]


def test_skipped_targets_count_towards_the_connections_limit(proven):
    proven.world.configure(limits={"per_connection": TARGETS - 1})
    assert sweep(proven, 2) == TARGETS
    proven.world.upload({f"t{n}.json": proven.document(n, [1, 2]) for n in range(TARGETS)})
    sweep(proven)
    assert {proven.status(target) for target in range(TARGETS)} == {"held"}


def test_an_edit_of_the_settings_is_met(proven):
    proven.world.configure(mode="observe")
    assert {proven.report(target).mode for target in range(TARGETS)} == {"observe"}


def test_new_code_plans_every_target(proven, monkeypatch):
    monkeypatch.setattr(code_version, "_digest", lambda kinds: "newer")
    assert [sweep(proven), sweep(proven)] == [0, TARGETS]


@with_principals
def test_a_block_is_met(proven):
    decisions.block(proven.client, proven.rig.principal(1, 2), reason="r").store()
    sweep(proven)
    assert 2 not in proven.items(1)


def test_a_control_ends_every_proof_when_it_begins_and_when_it_ends(proven):
    proven.pause(proven.full_id(1), seconds=HOUR)
    assert [sweep(proven), sweep(proven), proven.status(1)] == [0, TARGETS - 1, "paused"]
    proven.clock.sleep(HOUR)
    assert [sweep(proven), proven.status(1)] == [0, "in_sync"]


def test_a_target_that_lives_on_an_exception_is_not_skipped(proven):
    proven.allow(7, target=1).carry_out()
    proven.rig.add(1, 7)
    assert sweep(proven, 3) == TARGETS - 1
    proven.world.jump(2 * HOUR + 60)
    assert proven.items(1) == [1, 2, 3]


def test_the_end_of_a_fight_is_recorded(proven):
    for _ in range(3):
        proven.rig.add(1, 7)
        sweep(proven)
    sweep(proven, 2)
    assert "fight" in proven.codes(1)
    proven.clock.sleep(HOUR)
    sweep(proven)
    assert "fight" not in proven.codes(1)


def test_an_approval_that_is_left_over_still_runs_out(proven):
    proven.world.configure(mode="observe")  # a pass that may write drops it at once
    state = proven.world.state(proven.ids[1])
    state.memory.released = {"outcome": proven.clock.time + 600}
    proven.world.table.targets["c"][proven.ids[1]] = state.encode()
    give_turn(proven, 1)
    sweep(proven)
    give_turn(proven, TARGETS)
    proven.clock.sleep(HOUR)
    sweep(proven)
    assert proven.world.state(proven.ids[1]).memory.released == {}


def test_reconcile_and_events_never_skip(proven):
    assert len(proven.world.reconcile().targets) == TARGETS
    proven.rig.add(1, 7)
    proven.rig.remove(1, 7)
    proven.world.receive_webhooks()
    proven.world.table.note_missed("c")  # so the event's pass sweeps too
    proven.world.counts.clear()
    proven.world.step()
    assert proven.world.counts["TargetsSkipped"] == TARGETS - 1


@pytest.mark.parametrize(("name", "by_event"), [("z", False), ("-", False), ("z", True)])
def test_a_second_document_that_comes_to_name_a_proven_target_makes_it_invalid(proven, name, by_event):
    """It is read after that target, before it, or by a pass of its own."""
    by_id = proven.document(1, [1, 2, 3]) | {"role": proven.rig.roles[1].id}
    proven.world.upload({"t1.json": by_id, "z.json": by_id | {"role": name}})
    proven.ids[1] = f"role/{by_id['role']}"
    give_turn(proven, TARGETS + 1)
    assert sweep(proven, 3) == TARGETS
    proven.rig.rename(1, name)
    if by_event:
        proven.world.reconcile(f"c/role/{name}")
    assert (sweep(proven) == TARGETS) is (name == "z" and not by_event)
    assert "duplicate_target" in proven.codes(1)


@pytest.mark.parametrize("most_forgotten", [0, 5])
def test_a_state_that_a_repair_has_changed_is_planned_again_after_a_crash_anywhere(
    proven, monkeypatch, most_forgotten
):
    """The platform ends up as it was when the proof was made, but the stored state does not."""
    monkeypatch.setattr(unchanged, "MOST_FORGOTTEN", most_forgotten)
    for calls in range(3, 30):
        proven.rig.add(1, item := 10 + calls)
        has_crashed = crash_after(proven, calls, proven.world.sweep_now)
        if item in proven.items(1):
            proven.rig.remove(1, item)
        proven.world._invisible.clear()
        sweep(proven)
        assert (proven.status(1), proven.world.state(proven.ids[1]).open_run) == ("in_sync", None)
        proven.clock.sleep(5)
        assert sweep(proven, 2) == TARGETS
        if not has_crashed:
            break
    assert not has_crashed


def test_a_state_that_is_stored_without_a_write_is_planned_again(proven):
    proven.sim.add_rule(proven.rig.roles[1], proven.rig.label(1, 7), "deny", "oncall")
    proven.world.deliver_webhooks()
    assert proven.status(1) == "held"
    proven.world.advance(60)  # the read that follows an event
    proven.rig.remove(1, 7)
    sweep(proven)
    assert proven.status(1) == "in_sync"


@pytest.mark.parametrize("removed", ["desired/c/t1.json", "grantkeeper.yaml"])
def test_deleted_states_are_made_again_if_the_deletion_is_taken_back_after_a_crash(proven, removed):
    world, blob = proven.world, proven.world.bucket.objects[removed]

    def die_once_deleted(name, call):
        if name == "table.retire":  # it deletes the targets' states first
            world.table.targets["c"].clear()
        if proven.ids[1] not in world.table.targets["c"]:
            raise Crash
        return call()

    if removed == "grantkeeper.yaml":
        world.bucket.put(
            removed,
            json.dumps({"version": 1, "connections": {"d": world.settings["connections"]["c"]}}).encode(),
        )
    else:
        world.bucket.delete(removed)
    usual, world.watch = world.watch, die_once_deleted
    sweep(proven)
    assert world.state(proven.ids[1]) is None
    world.watch, world.bucket.objects[removed] = usual, blob
    proven.clock.sleep(130)
    sweep(proven)
    assert proven.status(1) == "in_sync"


def test_a_pass_by_a_release_that_knows_no_proofs_ends_them(proven):
    item = proven.world.table.connections["c"]
    known = {name: value for name, value in json.loads(item["state"]).items() if "proof" not in name}
    item["state"] = json.dumps(known).encode()
    assert sweep(proven) == 0


def test_lost_proofs_are_made_again(proven):
    versions = proven.world.bucket.versions
    del versions["state/c/proofs.json.gz", proven.world.connection_state().proofs]
    proven.world.restart()
    assert [sweep(proven), sweep(proven)] == [0, TARGETS]


def test_states_that_are_lost_behind_our_back_are_all_found_once_one_has_its_turn(proven):
    proven.world.table.targets["c"] = dict.fromkeys(proven.ids.values(), LOST_STATE)
    give_turn(proven, unchanged.TURNS - 1)
    assert sweep(proven) == TARGETS
    assert sweep(proven) == 0
    assert proven.problems().count("state_lost") == TARGETS


def test_a_false_proof_ends_the_others_though_its_own_target_has_work(proven):
    """The table is restored to a time when we owned an entry that is now someone else's."""
    world, id = proven.world, proven.ids[1]
    world.publish({"t1.json": proven.document(1, [1, 2, 3], authoritative=False)})
    earlier = world.table.targets["c"][id]
    world.publish({"t1.json": proven.document(1, [1, 2], authoritative=False)})
    proven.rig.add(1, 3)
    assert (sweep(proven, 3), proven.items(1)) == (TARGETS, [1, 2, 3])

    world.table.targets["c"][id] = earlier
    give_turn(proven, 1)
    assert (sweep(proven), proven.items(1)) == (1, [1, 2])


def test_a_stamp_that_misses_a_change_ends_every_proof_once_a_changed_target_has_its_turn(
    proven, monkeypatch
):
    monkeypatch.setattr(AccountRoleHandler, "stamp", lambda *_: "always the same")
    sweep(proven)
    for target in range(TARGETS):
        proven.rig.add(target, 7)
    assert sweep(proven) == TARGETS

    give_turn(proven, TARGETS - 1)
    sweep(proven, 2)
    assert [proven.items(target) for target in range(TARGETS)] == [[1, 2, 3]] * TARGETS


def test_a_state_that_may_be_kept_in_the_bucket_is_read_by_every_sweep(proven, monkeypatch):
    monkeypatch.setattr(unchanged, "LARGEST_STATE_BYTES", 100)
    proven.publish(0, [1, 2])
    assert sweep(proven, 3) == 0


def test_a_small_connection_keeps_no_proofs(site):
    site.manage([1], targets=TARGETS)
    assert sweep(site, 3) == 0
    assert site.world.connection_state().proofs is None


def still_open(site):
    sweep(site)
    return [one.change.summary for one in site.world.connection_state().watch.open.values()]


@on_each_platform
def test_the_watch_skips_a_list_that_is_the_same_and_sees_one_that_is_not(proven, monkeypatch):
    compared, snapshot = [], watch.snapshot
    monkeypatch.setattr(watch, "snapshot", lambda *a, **k: compared.append(len(a[1])) or snapshot(*a, **k))
    proven.world.configure(watch="all")
    proven.seed(9, [1])
    sweep(proven)
    changes = proven.world.connection_state().watch.open
    assert changes
    unreviewed.acknowledge(proven.client, list(changes), reason="r").store()
    sweep(proven, 2)
    largest, compared[:] = max(compared), []

    assert still_open(proven) == []
    assert max(compared) < largest
    proven.rig.add(9, 2)
    assert len(still_open(proven)) == 1


def test_the_watch_looks_again_at_a_change_that_it_left_to_a_document(proven):
    proven.world.configure(watch="all")
    proven.pause(proven.full_id(1))
    proven.rig.add(1, 7)
    assert still_open(proven) == still_open(proven) == []
    proven.world.upload({"t1.json": None})
    assert len(still_open(proven)) == 1


@pytest.mark.parametrize("unsure", ["doubt", "blind spot", "settings"])
def test_the_watch_reads_a_list_again_unless_it_is_sure_of_it(proven, monkeypatch, unsure):
    reads, read = [], RoleWatcher.read
    spots = [BlindSpot("some roles", "allow more", hides="x")] if unsure == "blind spot" else []
    monkeypatch.setattr(RoleWatcher, "read", lambda *a: reads.append(1) or [*read(*a), *spots])
    if unsure == "doubt":
        monkeypatch.setattr(RoleWatcher, "doubts", lambda self, part, missing: missing)
    proven.rig.remove(1, 3)
    proven.world.publish({"t1.json": proven.document(1, [1, 2])})
    sweep(proven)
    if changes := proven.world.connection_state().watch.open:
        unreviewed.acknowledge(proven.client, list(changes), reason="r").store()
    sweep(proven, 2)
    reads.clear()
    if unsure == "settings":
        proven.world.configure(watch="all")
    sweep(proven)
    assert reads
