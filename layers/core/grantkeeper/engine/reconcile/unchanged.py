"""Lets a sweep skip the targets that it can prove unchanged. They are still read from the platform.

A plan follows from the read, the target's stored state, the time, and conditions that all targets share: the
documents, settings, controls and code. If a plan finds a target in sync and changes nothing in its state, the
same plan would do so again. So the sweep keeps a `Proof`, and later sweeps neither fetch that state nor plan.

    What may change       How a proof ends
    the conditions        All proofs are stored under one digest of them.
    the read              The proof has its digest, with names resolved. A handler's stamp saves even that.
    the time              The proof ends at the target's next expiry.
    the stored state      `forget` is stored no later than the new state. An older release drops every proof.
    anything else         Each sweep plans some targets in spite of their proofs. One false proof ends all.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import fields
from operator import attrgetter
from typing import Any, NamedTuple

from grantkeeper.engine.context import Context
from grantkeeper.engine.planner import Planner
from grantkeeper.engine.reconcile.target import TargetProgress
from grantkeeper.engine.records import Stored
from grantkeeper.engine.schedule import Scheduler
from grantkeeper.engine.state import ProofState
from grantkeeper.model.contract import Kind, Observation
from grantkeeper.model.entries import Entry
from grantkeeper.model.errors import InternalError, own_errors
from grantkeeper.model.findings import Finding
from grantkeeper.model.reports import Status, TargetReport
from grantkeeper.model.text import digest

# A smaller connection is planned whole, which costs little.
FEWEST_TARGETS = 100
# Each target is planned in one of so many sweeps, whatever its proof says.
TURNS = 100
# Beyond so many, the list of forgotten proofs would weigh on the connection's state, and all are dropped.
MOST_FORGOTTEN = 200
# A larger state may be kept in the bucket, from where it can be lost.
LARGEST_STATE_BYTES = 250_000

_ENTRY = attrgetter(*(field.name for field in fields(Entry)))
_FINDING = attrgetter(*(field.name for field in fields(Finding)))
_DIGESTED_APART = ("document", "context", "live", "declared", "unresolved", "findings")
_REST = attrgetter(*(field.name for field in fields(Observation) if field.name not in _DIGESTED_APART))


class Proof(NamedTuple):
    """A read of a target that was in sync, and whose plan changed nothing."""

    reading: str  # the digest of its observation
    stamp: str | None  # see `Handler.stamp`
    until: float | None  # its next expiry

    def is_refuted_by(self, reading: str | None, stamp: str | None, *, is_quiet: bool) -> bool:
        """Whether a sweep would have been wrong to skip this read. Then other proofs may be false too."""
        if reading == self.reading:
            return not is_quiet  # the state was changed behind our back
        return stamp is not None and stamp == self.stamp  # the stamp has missed a change


class Proofs(Stored):
    """A connection's proofs by target, in the bucket. If they are lost, the next sweep makes them again."""

    conditions: str
    targets: dict[str, Proof] = {}


def forget(state: ProofState, targets: Collection[str]) -> bool:
    """Call it before these targets' states are written, and store `state` first. Returns whether to."""
    if state.proofs is None:
        return False
    state.forgotten_proofs = sorted({*state.forgotten_proofs, *targets})
    return forget_all(state) if len(state.forgotten_proofs) > MOST_FORGOTTEN else True


def forget_all(state: ProofState) -> bool:
    """As `forget`, for every target."""
    had_proofs = state.proofs is not None
    state.proofs, state.forgotten_proofs = None, []
    return had_proofs


def end_turn(state: ProofState) -> None:
    """Called when a sweep ends."""
    state.proof_turn = (state.proof_turn + 1) % TURNS


class UnchangedTargets:
    """The proofs during one pass. It loads none unless the pass sweeps, so a repair costs what it did."""

    def __init__(
        self, context: Context, planner: Planner, scheduler: Scheduler, targets: Sequence[str]
    ) -> None:
        self._context, self._planner = context, planner
        self.skipped: dict[str, float | None] = {}  # target -> its next expiry
        self._stamps: dict[str, tuple[str, str]] = {}  # target -> the handler's, and that with the notes
        self._same_stamp: set[str] = set()
        self.was_bulk_read = False  # the reader has given a stamp
        self._notes: dict[str, Any] | None = None  # the adapter's, as last digested
        self._notes_digest = ""
        self._stored = self._now = Proofs(conditions="")
        self._skippable: set[str] = set()
        self._checked: Collection[str] = ()  # it is their turn to be planned
        state, documented = context.state, planner.documents.targets
        swept = set(filter(scheduler.is_only_swept, targets)) if len(documented) >= FEWEST_TARGETS else set()
        self.is_on = bool(swept) and not state.waiters  # a command is owed each target's report
        if not self.is_on:
            return
        self._stored = context.cache.load(Proofs, state.proofs) or self._stored
        self._now = Proofs(conditions=_conditions(context, planner))
        if self._stored.conditions == self._now.conditions:
            forgotten = set(state.forgotten_proofs)
            self._now.targets = {t: one for t, one in self._stored.targets.items() if t not in forgotten}
        self._checked = set(documented[state.proof_turn :: TURNS])
        self._skippable = swept.difference(self._checked, state.covered, state.candidates, state.verdicts)

    def may_skip(self, target: str) -> bool:
        """Whether it is skipped if its read turns out the same."""
        return target in self._skippable and self._valid_proof(target) is not None

    def has_same_stamp(self, target: str, stamp: str) -> bool:
        """Asked by the reader, before it makes an observation."""
        self.was_bulk_read = True
        whole = self._with_notes(stamp)
        if is_same := self.may_skip(target) and self._now.targets[target].stamp == whole:
            self._same_stamp.add(target)
        else:
            self._stamps[target] = stamp, whole
        return is_same

    def skips(self, target: str, reading: Observation | TargetReport | None) -> bool:
        """Whether the pass is done with the target. `reading` is None if the reader has left it out."""
        if isinstance(reading, Observation) and self.may_skip(target):
            if (proof := self._now.targets[target]).reading != self._digest(reading):
                return False
            self._now.targets[target] = proof._replace(stamp=self._stamp(target))
        elif reading is not None or target not in self._same_stamp:
            return False
        self.skipped[target] = self._now.targets[target].until
        return True

    def note_planned(
        self, target: str, reading: Observation | TargetReport, finished: TargetProgress | None
    ) -> None:
        """For each target that is not skipped. It is `finished` if its first read left nothing to do."""
        if not self.is_on:
            return
        old, stamp = self._valid_proof(target), self._stamp(target)
        self._now.targets.pop(target, None)
        is_quiet = finished is not None and _is_quiet(finished) and not self._planner.routes_changed
        seen = self._digest(reading) if isinstance(reading, Observation) and (is_quiet or old) else None
        if old and old.is_refuted_by(seen, stamp, is_quiet=is_quiet):
            self._now.targets.clear()
        if finished and seen and is_quiet:
            self._now.targets[target] = Proof(seen, stamp, finished.next_timer(self._context.now()))

    def store(self) -> None:
        """Call it before the states that the pass has changed are forgotten and stored."""
        state = self._context.state
        if not self.is_on:
            return
        if not self._now.targets:
            state.proofs = None
        elif self._now != self._stored:
            state.proofs = self._context.cache.store(self._now)
        state.forgotten_proofs = []  # `note_planned` has seen every target whose intent this pass stored

    def _valid_proof(self, target: str) -> Proof | None:
        proof = None if self._planner.routes_changed else self._now.targets.get(target)
        return proof if proof and (proof.until is None or self._context.now() < proof.until) else None

    def _with_notes(self, stamp: str) -> str:
        if (notes := self._context.state.notes) != self._notes:
            self._notes, self._notes_digest = deepcopy(notes), digest(notes)
        return stamp + self._notes_digest

    def _stamp(self, target: str) -> str | None:
        """None if making the observation has changed the adapter's notes, which a skip would not do."""
        stamp, before = self._stamps.pop(target, ("", None))
        return before if before == self._with_notes(stamp) else None

    def _digest(self, observation: Observation) -> str | None:
        """None if it cannot be told. The kind's findings stand in for `context`, which is the platform's."""
        kind = self._planner.documents.kind(observation.target)
        if type(kind).feasible is Kind.feasible:  # or `context` has a say in the goal too
            with suppress(InternalError), own_errors():
                live, declared = observation.live, observation.declared
                findings = (observation.unresolved, observation.findings, kind.findings(observation, live))
                return digest(
                    _REST(observation),
                    [list(map(_ENTRY, entries)) for entries in (live, declared)],
                    [list(map(_FINDING, some)) for some in findings],
                )
        return None


def _conditions(context: Context, planner: Planner) -> str:
    """The catalog's version stands for the settings, documents, teams and lists, and for the code."""
    state, now = context.state, context.now()
    return digest(
        state.catalog,
        state.credential,
        planner.routes.model_dump(),
        [(control.model_dump(), control.active(now)) for control in planner.controls.current],
        {id: [one.model_dump() for one in bound] for id, bound in planner.bindings.items()},
    )


def _is_quiet(progress: TargetProgress) -> bool:
    """Whether its state stays as it is, and only an expiry can change that. Call it once it is concluded."""
    state, report, plan = progress.state, progress.report, progress.plan
    if progress.must_be_stored or plan is None or report.status is not Status.IN_SYNC or report.allowed:
        return False
    ends_with_time = state.fight or state.memory.released or plan.observation.recheck_in is not None
    return not ends_with_time and len(state.encode()) <= LARGEST_STATE_BYTES
