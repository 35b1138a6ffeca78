"""One seed's story: drift under faults, then calm, in which everything must converge."""

import random
import traceback
from collections import Counter
from dataclasses import dataclass, field

from grantkeeper.operations import decisions
from tests.chaos.crowd import Crowd
from tests.chaos.estate import RESTRICTION, ROGUES, Estate
from tests.chaos.oracle import Oracle
from tests.chaos.rigs import RIGS, by_number
from tests.chaos.silence import DEADLINE_MINUTES, SilenceCheck
from tests.chaos.storm import FAULTS, Storm
from tests.chaos.tap import open_tapped
from tests.support.world import VISIBILITY_SECONDS

SWEEP_SECONDS = 24 * 3600  # so rare that no sweep can stand in for an event
# The longest delay after failed writes, and the visibility timeout after a kill.
CALM_MINUTES = 15 + 4
MAX_RECEIVES = 30  # as in the template
CROWD_EVERY = 20  # seeds
SWEPT_EVERY = 4  # seeds


@dataclass
class Result:
    kind: str
    seed: int
    violations: list = field(default_factory=list)  # (invariant, what happened)
    struck: Counter = field(default_factory=Counter)
    writes: int = 0
    skipped: int = 0  # how often a sweep skipped a target as unchanged

    def __str__(self):
        lines = (f"  {invariant}: {what}" for invariant, what in self.violations[:3])
        return "\n".join(
            [f"python -m tests.chaos --kind {self.kind} --seed {self.seed} --scenarios 1", *lines]
        )


def play(kind, seed, faults=None):
    """`faults`: in place of those that the seed picks."""
    rng, result = random.Random(f"{kind} {seed}"), Result(kind, seed)
    random.seed(seed)  # the jitter of retries
    with open_tapped(RIGS[kind], sweep_every=f"{SWEEP_SECONDS}s") as (rig, world):
        world.together.shuffle = random.Random(f"order {kind} {seed}").shuffle
        if hasattr(rig.sim, "relays_audit"):
            rig.sim.relays_audit = rng.random() < 0.5
        try:
            if is_crowd(kind, seed) and not faults:
                result.violations += Crowd(rig, world, rng).play()
            else:
                _play_faults(Estate(rig, world, rng), faults or rng.sample(FAULTS, rng.randint(2, 6)), result)
        except Exception:
            result.violations.append(("exception", traceback.format_exc(limit=-6)))
        result.writes, result.skipped = len(rig.sim.writes), world.counts["TargetsSkipped"]
    return result


def is_crowd(kind, seed):
    """A crowd's long job adds hundreds of entries, which not every kind can."""
    return seed % CROWD_EVERY == CROWD_EVERY - 1 and not RIGS[kind].only_updates


def _play_faults(estate, faults, result):
    # Sweeps before and among the faults leave proofs of unchanged targets, which must hide nothing.
    is_swept = result.seed % SWEPT_EVERY == 0
    for _ in range(3 * is_swept):
        estate.world.clock.sleep(5)
        estate.world.sweep_now()
    oracle = Oracle(estate)
    storm, silence = Storm(estate, oracle, estate.rng, faults), SilenceCheck(estate, oracle.violations)
    result.violations, result.struck = oracle.violations, storm.struck
    _rage(estate, storm, estate.rng, is_swept)
    result.violations += _calm_down(estate, silence)
    if not result.violations and storm.begin_lasting_fault():
        result.violations += _intrude(estate, storm, silence)


def _rage(estate, storm, rng, is_swept):
    world = estate.world
    for _ in range(rng.randint(2, 4)):
        if estate.is_large and estate.begin_publish():
            while rng.random() < 0.9 and estate.continue_publish():
                pass
        for _ in range(rng.randint(1, 2)):
            estate.drift()
        storm.disturb_events()
        world.receive_webhooks()
        world.clock.sleep(rng.choice((0, 0, 3)))
        world.drain()
        world.advance(rng.choice((1, 60, 60)))
        if is_swept:
            world.sweep_now()
    storm.stop()
    while estate.continue_publish():
        world.drain()


def _calm_down(estate, silence):
    world = estate.world
    announced = [target for target in estate.targets if target not in estate.unannounced]
    silence.start(announced, grace=VISIBILITY_SECONDS)
    late = _wait_for(estate, announced, silence)
    world.clock.sleep(SWEEP_SECONDS)
    silence.start(estate.targets)
    world.advance(60)
    if wrong := _wait_for(estate, estate.targets, silence):
        yield "converges", wrong
    elif late:
        yield "event", f"until the sweep, {late}"
    if max(world.failed_receives.values(), default=0) >= MAX_RECEIVES:
        yield "dead letter", "a message was received too often"


def _intrude(estate, storm, silence):
    """Widens access while a lasting fault keeps it from being repaired, and then ends the fault."""
    world, target = estate.world, estate.rng.choice(estate.targets)
    estate.edit(target, [ROGUES[0], estate.declared(target)[0]])
    silence.start([target])
    for _ in range(DEADLINE_MINUTES + 2):
        world.deliver_webhooks()
        world.advance(60)
        silence.check()
    storm.stop()
    if wrong := _wait_for(estate, estate.targets, silence):
        yield "event", f"after the lasting fault, {wrong}"


def _wait_for(estate, targets, silence):
    """What is still wrong with them once every delay has had time to end."""
    for _ in range(CALM_MINUTES):
        estate.world.deliver_webhooks()
        _approve_rightful_holds(estate, targets)
        if not any(_flaw(estate, target) for target in targets):
            break
        estate.world.advance(60)
        silence.check()
    return "; ".join(filter(None, (_flaw(estate, target) for target in targets)))


def _approve_rightful_holds(estate, targets):
    for target in filter(estate.may_pass_the_limit, targets):
        report = estate.world.report(estate.ids[target])
        if any(finding.code == "over_limit" for finding in report.findings):
            decisions.approve(estate.world.client, report.plan_id).carry_out()


def _flaw(estate, target):
    live, declared = by_number(estate.rig.items(target)), estate.declared(target)
    ours = [state for item, state in live.items() if item in declared or _must_go(estate, target, item)]
    # A restored grant stays below a restriction that is held.
    in_order = estate.rig.ordered and RESTRICTION not in live
    report = estate.world.report(estate.ids[target])
    said = f"{report.status} {[finding.code for finding in report.findings]}"
    if ours != declared and (in_order or Counter(ours) != Counter(declared)):
        return f"t{target} has {list(live.values())}, not {declared}, and is {said}"
    return f"t{target} is right, but {said}" if report.status.is_error else None


def _must_go(estate, target, item):
    """Of an undeclared item. Without authority, only what was ours all along is sure to be known as ours."""
    if estate.authoritative[target] or isinstance(item, str):
        return estate.is_ours(target, item)
    return item in estate.lists[target][0] and (target, item) not in estate.edited
