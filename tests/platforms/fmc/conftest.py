from contextlib import ExitStack

import pytest

from grantkeeper_sandbox.simulators.fmc import FmcSimulator, seeded
from tests.support.adapter import Adapter
from tests.support.memory import FakeClock
from tests.support.world import World


@pytest.fixture
def start():
    """Starts an FMC with an empty policy `edge`, and gives the adapter for it."""
    with ExitStack() as stack:

        def start(settings=None, **switches):
            clock = FakeClock()
            sim = stack.enter_context(FmcSimulator(clock=clock.now, **switches))
            adapter = Adapter(sim, clock, **settings or {})
            stack.callback(adapter.close)
            adapter.edge = sim.add_policy("edge")
            return adapter

        yield start


@pytest.fixture
def adapter(start):
    return start()


@pytest.fixture
def sim(adapter):
    return adapter.sim


@pytest.fixture
def edge(adapter):
    return adapter.edge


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
