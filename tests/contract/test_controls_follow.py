"""A control holds whatever its target and connection come to be called. Files arrive one by one."""

import pytest

from grantkeeper.engine.controls import Control
from grantkeeper.engine.messages import new_id
from grantkeeper.operations import allowances, decisions
from grantkeeper.operations.status import read_status


def rename_connection(site, items, new="d"):
    world, old = site.world, site.world.connection
    connections = world.settings["connections"]
    world.secrets.credentials[new], world.sims[new] = world.secrets.credentials[old], world.sims.pop(old)
    world.publish({"t0.json": None})
    connections[new] = connections.pop(old)
    world.connection = new
    world.upload_settings()
    world.advance(120)
    assert not world.table.target_states(old)
    site.publish(0, items)


@pytest.mark.parametrize("typed", ["{target}", "c", "c/*{end}"])
def test_a_pause_follows_a_renamed_connection(site, typed):
    site.manage(range(4))
    site.pause(typed := typed.format(target=site.full_id(), end=site.full_id()[-2:]))
    site.rig.add(0, 9)
    rename_connection(site, range(4))
    site.world.sweep()
    assert (site.status(), site.sim.writes) == ("paused", [])

    status = read_status(site.client, "d")
    assert [control.target for control in status.controls] == status.targets[0].paused_by == [typed]
    site.resume("d")
    assert site.items() == [0, 1, 2, 3]


def test_an_exception_follows_a_renamed_connection_and_ends_there(site):
    site.manage(range(4))
    site.allow(9).carry_out()
    site.rig.add(0, 9)
    rename_connection(site, range(4))
    kept = {entry: why for entry, why in site.kept().items() if why != "protected"}  # such as our own access
    assert kept == {site.rig.label(0, 9): "allowed"}
    allowances.end_allow(site.client, site.full_id(), site.rig.label(0, 9)).carry_out()
    assert site.items() == [0, 1, 2, 3]


def test_a_released_pause_that_no_pass_has_seen_follows_too(site):
    site.manage(range(4))
    now = site.clock.now()
    pause = Control(id=new_id(now), type="pause", target=site.full_id(), by="old", at=now, reason="r")
    site.world.table.put_controls([pause])
    site.rig.add(0, 9)
    rename_connection(site, range(4))
    assert (site.status(), site.sim.writes) == ("paused", [])


@pytest.mark.kinds(can_rename=True)
def test_a_timed_pause_follows_a_renamed_target_and_no_other(site):
    site.manage(range(4), targets=2)
    site.pause(site.full_id(), seconds=100)
    site.rig.rename(0, "new")
    site.rig.add(0, 9)
    fields = site.document(0, range(4))
    renamed = {k: v.replace("t0", "new") if isinstance(v, str) else v for k, v in fields.items()}
    site.world.publish({"t0.json": renamed})
    site.rig.add(1, 9)  # only now, since a catch-all holds what appears along with a document's deletion
    site.world.reconcile()
    assert (9 in site.items(0), 9 in site.items(1)) == (True, False)
    site.world.advance(180)
    assert 9 not in site.items(0)


@pytest.mark.kinds(has_principals=True)
def test_a_block_follows_a_renamed_connection(site):
    site.manage([0])
    decisions.block(site.client, name := site.rig.principal(0, 0), reason="r").carry_out()
    rename_connection(site, [0])
    assert site.items() == []
    decisions.unblock(site.client, name).carry_out()
    assert site.items() == [0]
