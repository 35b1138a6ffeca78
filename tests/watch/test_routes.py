"""With no document to repair it, each route raises one critical alert, and the watch writes nothing."""

import pytest

from grantkeeper.cli.actions.passes import status_code
from grantkeeper.engine.messages import Adopt
from grantkeeper.operations.adoption import adoptions
from grantkeeper.operations.status import read_status
from grantkeeper.operations.unreviewed import acknowledge
from grantkeeper_sandbox.routes import ACTOR, all_routes
from tests.support.memory import FakeClock
from tests.support.world import World


def look(world):
    """The ids of the open changes, once every watcher has had time to read."""
    world.deliver_events()
    world.clock.sleep(3600)
    world.advance(120)
    return sorted(world.connection_state().watch.open)


def assert_that_each_named_adopt_works(world):
    for id in (item.adopt.split()[-1] for item in world.alert_items() if item.adopt):
        (adoption,) = adoptions(world.client, world.connection, Adopt(change=id), {}, [world.connection])
        assert (adoption.refusals, bool(adoption.edits)) == ([], True)


@pytest.mark.parametrize("route", all_routes().values(), ids=all_routes())
def test_a_route_is_reported_until_it_is_reviewed(route, subtests):
    clock = FakeClock()
    with route.seeded(clock=clock) as sim:
        reported = World(sim, clock)
        reported.drop_events()
        assert (look(reported), reported.alerts) == ([], [])

        played = route.play(sim)
        reported.deliver_events()
        if played.has_event:
            assert any(ACTOR in str([item.actor, *item.candidates]) for item in reported.alert_items())
        opened = look(reported)
        (alert,) = (one for one in reported.alerts if any(item.severity == "critical" for item in one.items))
        assert (bool(opened), alert.severity) == (True, "critical")
        assert status_code(read_status(reported.client)) == 3
        assert played.names in "\n".join(alert.lines())

        # Each ending goes on from here. Only the last one changes the platform, which they share.
        for ending in ["acknowledged", *["declared"] * bool(played.documents), "reverted"]:
            with subtests.test(ending):
                world = reported.copy()
                if ending == "reverted":
                    assert_that_each_named_adopt_works(world)
                    played.revert()
                elif ending == "declared":
                    world.publish({"declared.json": played.documents})
                else:
                    acknowledge(world.client, opened, reason="ours").carry_out()
                assert (look(world), sim.writes) == ([], [])
                assert {event.event for run in world.runs for event in run.unreviewed} == {"opened", ending}
