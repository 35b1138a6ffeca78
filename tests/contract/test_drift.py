"""Drift is repaired, and nothing else is touched."""

import pytest

from grantkeeper.engine.reconcile import unchanged
from grantkeeper_sandbox.simulators import faults
from grantkeeper_sandbox.simulators.wire import Response


@pytest.mark.watched
def test_a_rogue_entry_goes_on_its_event_with_one_write_and_names_its_actor(site):
    site.manage([1, 2, 3])
    site.rig.add(0, 7, actor="mallory")
    site.world.deliver_events()

    assert (site.items(), site.status(), len(site.sim.writes)) == ([1, 2, 3], "in_sync", 1)
    [repair] = site.world.alert_items()
    assert (repair.event, repair.target, repair.entry) == ("repaired", site.full_id(), site.rig.label(0, 7))
    assert "mallory" in repair.actor


def test_forty_rogue_entries_among_three_go_at_once(site):
    site.manage([1, 2, 3])
    for item in range(10, 50):
        site.rig.add(0, item)
    site.world.reconcile()
    assert (site.items(), site.status()) == ([1, 2, 3], "in_sync")


def test_a_removed_entry_comes_back_by_the_sweep_when_its_event_is_lost(site):
    site.manage([1, 2, 3])
    site.rig.remove(0, 2)
    site.world.drop_events()
    site.world.sweep()
    assert site.items() == [1, 2, 3]


def test_a_sweep_that_skips_unchanged_targets_sees_each_change(site, monkeypatch):
    """It fails if the handler's `stamp` leaves the entries out."""
    monkeypatch.setattr(unchanged, "FEWEST_TARGETS", 0)
    monkeypatch.setattr(unchanged, "TURNS", 10**6)  # so no later turn plans it in spite of its proof
    site.manage([1, 2, 3])
    for change in (lambda: site.rig.add(0, 7), lambda: site.rig.remove(0, 2)):
        site.world.sweep_now()
        change()
        site.world.drop_events()
        site.world.sweep_now()
        assert site.items() == [1, 2, 3]


@pytest.mark.kinds(can_alter=True)
def test_a_widened_entry_is_put_back(site):
    site.manage([1, 2, 3])
    site.rig.alter(0, 2)
    [report] = site.world.reconcile().targets
    assert site.items() == [1, 2, 3]
    assert [(change.action, change.cause, change.done) for change in report.changes] == [
        ("update", "drift", True)
    ]


@pytest.mark.watched
def test_what_we_wrote_reads_back_as_no_drift_and_a_quiet_sweep_stores_nothing_per_target(site):
    site.seed(0, [])
    site.publish(0, [1, 2, 3, 4, 5])
    site.world.deliver_events()
    before = len(site.sim.writes), site.world.table.target_writes, len(site.world.runs)

    site.world.restart()
    site.world.sweep()

    assert site.world.counts["Sweeps"] > 1
    assert (site.items(), site.status()) == ([1, 2, 3, 4, 5], "in_sync")
    assert (len(site.sim.writes), site.world.table.target_writes, len(site.world.runs)) == before


@pytest.mark.kinds(ordered=False)
def test_the_order_of_a_set_means_nothing(site):
    site.manage([1, 2, 3])
    site.publish(0, [3, 1, 2])
    assert (site.sim.writes, site.status()) == ([], "in_sync")


@pytest.mark.kinds(ordered=True)
def test_the_order_of_a_list_is_state(site):
    site.manage([1, 2, 3])
    site.publish(0, [3, 1, 2])
    assert (site.items(), site.status()) == ([3, 1, 2], "in_sync")


@pytest.mark.kinds(only_updates=False)
def test_a_document_that_is_not_authoritative_leaves_the_rest_alone(site):
    site.seed(0, [1, 2])
    site.publish(0, [1], authoritative=False)
    assert (site.items(), site.status(), site.sim.writes) == ([1, 2], "in_sync", [])
    assert site.kept()[site.rig.label(0, 2)] == "unmanaged"


@pytest.mark.kinds(only_updates=False)
def test_seeing_is_not_owning(site):
    site.world.configure(mode="observe")
    site.seed(0, [1, 2, 3, 4])
    site.publish(0, [1, 2, 3])
    site.publish(0, [1, 2], authoritative=False)
    site.world.configure(mode="enforce")
    assert site.items() == [1, 2, 3, 4]

    site.publish(0, [1], authoritative=False)
    assert site.items() == [1, 3, 4]


@pytest.mark.kinds(only_updates=False)
def test_protected_and_ignored_entries_stay_and_the_plan_says_why(site):
    site.world.configure(protect=[site.rig.label(0, 5)])
    site.seed(0, [5, 6, 7])
    site.publish(0, [], ignore=[site.rig.label(0, 6)])
    assert (site.items(), site.status()) == ([5, 6], "in_sync")
    assert (
        site.kept().items() >= {site.rig.label(0, 5): "protected", site.rig.label(0, 6): "unmanaged"}.items()
    )


@pytest.mark.kinds(only_updates=False)
@pytest.mark.watched
def test_observing_and_dry_runs_write_nothing(site):
    site.manage([1, 2, 3])
    site.rig.add(0, 7)
    site.rig.remove(0, 1)
    site.world.drop_events()
    [planned] = site.world.reconcile(dry_run=True).targets
    site.world.configure(mode="observe")
    site.world.sweep()

    assert site.sim.writes == []
    for report in (planned, site.report()):
        assert (report.status, {change.action for change in report.changes}) == ("drifted", {"add", "remove"})
    assert site.problems() == ["drifted", "drifted"]


def test_tighten_makes_only_the_change_that_narrows(site):
    site.manage([1, 2, 3], mode="tighten")
    site.rig.add(0, 7)
    site.rig.remove(0, 1)
    site.world.reconcile()
    narrowed = [1, 2, 3, 7] if site.rig.restricts else [2, 3]
    assert sorted(site.items()) == ([2, 3, 7] if site.rig.one_value else narrowed)
    assert (site.status(), {change.held for change in site.report().changes}) == ("drifted", {"mode"})


@pytest.mark.kinds(can_restrict=True)
def test_someone_elses_restriction_is_held_while_a_rogue_grant_goes(site):
    site.manage([1, 2, 3])
    site.rig.add_restriction(0, 8)
    site.rig.add(0, 7)
    site.world.reconcile()
    assert (site.items(), site.status()) == ([1, 2, 3, "restriction 8"], "held")

    site.approve()
    assert (site.items(), site.status()) == ([1, 2, 3], "in_sync")


@pytest.mark.kinds(can_restrict=True)
def test_a_declared_grant_that_was_turned_into_a_restriction_is_held_until_lifted(site):
    site.manage([1, 2, 3])
    site.rig.remove(0, 3)
    site.rig.add_restriction(0, 3)
    site.world.reconcile()
    site.world.sweep()
    assert (site.items(), site.problems()) == ([1, 2, "restriction 3"], ["held"])

    site.publish(0, [1, 2, 3], lift_restrictions=True)
    assert site.items() == [1, 2, 3]


@pytest.mark.watched
def test_events_that_come_twice_and_out_of_order_cost_no_second_write(site):
    site.manage([1, 2, 3])
    site.rig.add(0, 7)
    for _ in range(3):
        site.sim.outbox[:] = site.sim.outbox[::-1] * 2
        site.world.receive_webhooks()
        site.world.drain()
        site.world.advance(60)
    assert (site.items(), len(site.sim.writes), len(site.world.alerts)) == ([1, 2, 3], 1, 1)


def test_a_bot_that_keeps_adding_gets_one_alert_slower_repairs_and_no_surrender(site):
    site.manage([1, 2, 3])
    for _ in range(60):  # five minutes
        if 7 not in site.items():
            site.rig.add(0, 7, actor="bot")
        site.world.deliver_webhooks()
        site.world.advance(5)
    site.world.advance(120)

    assert site.items() == [1, 2, 3]
    assert 4 <= len(site.sim.writes) <= 3 + 6
    assert (site.problems(), len(site.world.alert_items("repaired"))) == (["fight"], 2)
    site.world.jump(1000)
    assert [item.code for item in site.world.alert_items("resolved")] == ["fight"]


def test_a_write_that_does_not_stick_fails_by_name_and_is_no_fight(site):
    site.manage([1, 2, 3])
    site.sim.after_write.append(lambda: 2 in site.items() and site.rig.remove(0, 2))
    site.rig.remove(0, 2)
    site.world.deliver_events()
    site.world.deliver_webhooks()
    first_try = len(site.sim.writes)

    assert site.status() == "failed"
    assert any(site.rig.label(0, 2) in finding.message for finding in site.report().findings)
    for _ in range(10):
        site.world.advance(60)
        site.world.deliver_webhooks()
    assert first_try < len(site.sim.writes) <= 6 * first_try
    assert len(site.problems()) == 1

    site.sim.after_write.clear()
    site.world.jump(1000)
    assert (site.items(), site.status()) == ([1, 2, 3], "in_sync")


def test_a_write_whose_reply_is_lost_is_not_replayed(site):
    site.manage([1, 2, 3])
    site.rig.add(0, 7)
    site.sim.inject(faults.answer_after_applying(Response.html(504)), site.sim.is_write)
    [report] = site.world.reconcile().targets
    assert (site.items(), report.status, len(site.sim.writes)) == ([1, 2, 3], "in_sync", 1)
