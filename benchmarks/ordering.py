"""the CPU time of planning one ordered list, at ten times the rules"""

import gc
import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

from benchmarks.results import Result, at_most_times, require
from grantkeeper.model.contract import Observation
from grantkeeper.model.documents import Mode
from grantkeeper.model.entries import Action
from grantkeeper.model.reports import Status
from grantkeeper.planning.draft import draft_plan
from grantkeeper.planning.holds import candidate, judge
from grantkeeper.planning.inputs import Memory, PlanInputs
from grantkeeper.planning.plan import Plan, decide
from grantkeeper.planning.report import describe
from grantkeeper_sandbox.simulators.cloudstack import CloudStack
from grantkeeper_sandbox.simulators.fmc import FmcSimulator
from tests.platforms.fmc.builders import policy, rule, wire_ports
from tests.support.adapter import Adapter, kind_of
from tests.support.memory import FakeClock
from tests.support.world import World

LIMIT, RUNS = 15, 3
VERBS = ("list", "create", "update", "delete", "start", "stop", "attach")

Document = dict[str, Any]


def cloudstack(stack: ExitStack, clock: FakeClock, count: int) -> tuple[Any, Document]:
    """A third of the rules deny, and a tenth have a wildcard: at the end, at the start, or at both."""
    chance, rules = random.Random(1), []
    for number in range(count):
        verb, noun = chance.choice(VERBS), f"Thing{number // 10}x"
        wildcard = chance.choice([f"{verb}{noun}*", f"*{noun}3", f"*{noun}*"])
        text = f"{verb}{noun}{number % 10}" if number % 10 else wildcard
        rules.append({"rule": text, "permission": chance.choice(["allow", "allow", "deny"])})
    sim = stack.enter_context(CloudStack(clock=clock))
    role = sim.create_role("long")
    with patch.object(sim, "deliver", lambda delivery: None):
        for one in rules:
            sim.add_rule(role, one["rule"], one["permission"])
    return sim, {"kind": "cloudstack.role", "role": "long", "authoritative": True, "rules": rules}


def fmc(stack: ExitStack, clock: FakeClock, count: int) -> tuple[Any, Document]:
    """A third of the rules block, one in a hundred interactively. Each has a port, and a tenth share it."""
    chance, rules = random.Random(1), []
    sim = stack.enter_context(FmcSimulator(clock=clock, rate_limit=None))
    edge = sim.add_policy("edge")
    for number in range(1, count + 1):
        action = chance.choice(["ALLOW", "ALLOW", "BLOCK"]) if number % 100 else "BLOCK_INTERACTIVE"
        port = number if number % 10 else number - 1
        sim.add_rule(edge, f"r{number}", action, **wire_ports(port))
        rules.append(rule(f"r{number}", action, port))
    return sim, policy(*rules)


def _plan(observation: Observation, inputs: PlanInputs, memory: Memory) -> Plan:
    """All that a pass does between its read and its writes, but for storing."""
    draft = draft_plan(kind_of(observation.document.kind), observation, inputs, memory)
    verdicts = judge({"t": candidate(draft)}, inputs.limits, (), inputs.now)[0] if draft.touched else {}
    plan = decide(draft, verdicts.get("t"))
    describe("c", plan, None, ordered=True)
    return plan


def _works(stack: ExitStack, seed: Any, count: int) -> dict[str, Callable[[], None]]:
    clock = FakeClock()
    sim, document = seed(stack, clock, count)
    clock.sleep(3600)  # so that no audit feed tells of the seeding
    adapter = Adapter(sim, clock)
    stack.callback(adapter.close)
    enforce = PlanInputs(clock.now(), Mode.ENFORCE, adapter.link.settings.limits)
    mixed = document | {"rules": random.Random(2).sample(document["rules"], count)}
    most = [one for number, one in enumerate(document["rules"]) if number % 10 != 4]
    in_part = document | {"rules": random.Random(2).sample(most, len(most)), "authoritative": False}
    shuffled, beside_kept = adapter.read(mixed), adapter.read(in_part)
    adapter.configure(mode="tighten")
    shuffled_to_tighten = adapter.read(mixed)
    quiet, tighten = adapter.read(document), replace(enforce, mode=Mode.TIGHTEN)
    memory = _plan(quiet, tighten, Memory()).memory
    world = World(sim, clock, mode="tighten")
    world.publish({"long.json": document})

    def plan_shuffled(observation: Observation, inputs: PlanInputs, memory: Memory) -> None:
        plan = _plan(observation, inputs, memory)
        moves = sum(change.action is Action.MOVE for change, _ in plan.held)
        in_the_way = any(finding.code == "kept_rule_in_the_way" for finding in plan.findings)
        require(plan.plan_id or in_the_way, "neither a limit nor a kept rule held the shuffle")
        require(moves > count / 2, f"only {moves} moves were planned and held")

    def plan_quiet() -> None:
        plan = _plan(quiet, tighten, memory)
        require(not plan.changes and not plan.held, "the list was not in sync")

    def quiet_pass() -> None:
        sim.requests.clear()
        world.advance(360)
        in_sync = world.report(quiet.target).status == Status.IN_SYNC
        require(in_sync and sim.requests and not sim.writes, "the pass was not a quiet one")

    return {
        "planning a shuffled list": partial(plan_shuffled, shuffled, enforce, memory),
        "the same in `tighten`": partial(plan_shuffled, shuffled_to_tighten, tighten, memory),
        "the same beside kept rules": partial(plan_shuffled, beside_kept, enforce, Memory()),
        "planning in a quiet `tighten` pass": plan_quiet,
        "the whole of that pass": quiet_pass,
    }


def _seconds(work: Callable[[], None], times: int = 1) -> float:
    """For one of `times` in a row. Of this thread only, since the simulator runs in others."""
    gc.collect()
    began = time.thread_time()
    for _ in range(times):
        work()
    return (time.thread_time() - began) / times


def run() -> Iterator[Result]:
    for platform, seed, count in (("CloudStack", cloudstack, 300), ("FMC", fmc, 1000)):
        with ExitStack() as stack:
            small, large = _works(stack, seed, count), _works(stack, seed, 10 * count)
            gc.freeze()  # or the collector would walk the simulators as part of the work
            stack.callback(gc.unfreeze)
            for work in small:
                # In turns, and the best of each, since the machine's speed wanders. The short list goes
                # ten times, or only its samples would be brief enough to fit into a quiet moment.
                times = [(_seconds(large[work]), _seconds(small[work], 10)) for _ in range(RUNS)]
                seconds, baseline = map(min, zip(*times, strict=True))
                name = f"{platform}, {10 * count:,} rules against {count:,}: {work}"
                yield at_most_times(name, seconds, baseline, LIMIT)
