"""Steps 2 to 6 of a pass: one round of reading, judging, recording the intent and writing."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from grantkeeper.engine.context import Context
from grantkeeper.engine.limits import verdicts_for
from grantkeeper.engine.planner import Planner
from grantkeeper.engine.reconcile import unchanged
from grantkeeper.engine.reconcile.audit import RunLog
from grantkeeper.engine.reconcile.target import Next, TargetProgress
from grantkeeper.engine.reconcile.turns import Turn, turns_of
from grantkeeper.engine.reconcile.unchanged import UnchangedTargets
from grantkeeper.engine.reconcile.undo import UndoPlanner
from grantkeeper.engine.schedule import EVERY_TARGET, Scheduler
from grantkeeper.engine.slices import ReadingSlice, Slice
from grantkeeper.engine.state import STATES_AT_ONCE, EventOrigin, stored_states
from grantkeeper.model.contract import Observation, Reader, Step, Writer
from grantkeeper.model.errors import (
    InternalError,
    LoginRefused,
    PlatformError,
    Throttled,
    adapter_errors,
    own_errors,
)
from grantkeeper.model.findings import Finding
from grantkeeper.model.reports import Status, TargetReport
from grantkeeper.planning.draft import Draft
from grantkeeper.planning.holds import Verdict
from grantkeeper.planning.plan import Plan, decide
from grantkeeper.planning.urgent import shows_rogue_access

FIRST_BATCH = 32
QUICKEST_TURN_SECONDS = 0.001


class Rounds:
    """The targets that a pass is working on. It reads for one slice of time, and then writes for one."""

    def __init__(
        self,
        context: Context,
        planner: Planner,
        scheduler: Scheduler,
        log: RunLog,
        skip_backoff: Collection[str],
        proven: UnchangedTargets,
    ) -> None:
        """The targets in `skip_backoff` do not wait out an earlier failure."""
        self._context, self._planner, self._scheduler, self._log = context, planner, scheduler, log
        self._skip_backoff, self._proven = skip_backoff, proven
        self._open: dict[str, TargetProgress] = {}  # the targets that are not finished
        self._read: set[str] = set()  # in this round
        self._drafts: dict[str, Draft] = {}  # of this round's targets that need a verdict
        self._judged: set[str] = set()  # every target that has needed a verdict
        self._missed_turn: list[TargetProgress] = []  # the slice ended before their turn came
        self.had_turn: set[str] = set()
        self._writing_time = Slice(context.ports.clock)
        self._read_seconds = 0.0  # what reading one target back will cost
        self._planned_under, self._has_created = planner.controls, False  # of this round
        self._rereads_controls = scheduler.controls_are_new
        # The targets on which an entry that we leave alone may have changed, and what events told of that.
        self.moved: dict[str, EventOrigin | None] = {}
        self.lost: list[str] = []  # targets whose stored state was gone
        self._undo = UndoPlanner(context.ports.bucket, planner)

    def read(self, reader: Reader, targets: Sequence[str]) -> Iterator[TargetProgress]:
        """Reads and drafts. The first round ends with its slice, and yields the targets that are quiet."""
        is_first, proven = not self._open, self._proven
        is_known = proven.has_same_stamp if is_first and proven.is_on else None
        self._read, self._drafts = set(), {}
        reading_time = ReadingSlice(self._context.ports.clock)
        for place, (target, reading) in enumerate(self._planner.read(reader, targets, is_known)):
            self._read.add(target)
            if not is_first:
                assert reading is not None
                self._plan(self._open[target], reading, reading_time)
            elif not proven.skips(target, reading):
                assert reading is not None
                self._fetch_states(targets, place)
                progress = self._open[target] = self._start(target)
                if is_finished := self._plan(progress, reading, reading_time):
                    yield self._open.pop(target)
                proven.note_planned(target, reading, progress if is_finished else None)
            following = targets[place + 1] if place + 1 < len(targets) else ""
            if is_first and not reading_time.lasts(events_wait=self._scheduler.is_named(following)):
                break
            if is_first and reading_time.found_urgent and self._planner.documents.is_slow(following):
                break
        self._read_seconds = max(self._read_seconds, reading_time.seconds_each)

    def judge(self) -> None:
        context, state, planner = self._context, self._context.state, self._planner
        # A skipped target had no other name when it was proven, and gets one only by a change of ids.
        for target in self._read if planner.routes_changed else self._read - self._proven.skipped.keys():
            if duplicate := planner.duplicate(target):
                self._drafts.pop(target, None)
                self._open[target] = self._open.get(target) or self._start(target)
                self._open[target].disown(duplicate)
        self._scheduler.note_judged(self._read)
        self._judged.update(self._drafts)
        now, limits = context.now(), planner.settings.limits
        verdicts = verdicts_for(state, self._drafts, self._read, limits, now, complete=not state.changed)
        self._scheduler.want((target for target in verdicts if target not in self._drafts), now)
        for target, draft in self._drafts.items():
            self._decide(self._open[target], draft, verdicts.get(target))

    def batches(self) -> Iterator[Sequence[Turn]]:
        """This round's writes, in order, while the slice lasts. Batches grow, so few intents go unused."""
        ready = [
            progress for progress in self._open.values() if progress.next in (Next.WRITE, Next.FOLLOW_UP)
        ]
        turns, size = turns_of(ready, self._planner.documents), FIRST_BATCH
        self._planned_under, self._has_created = self._planner.controls, False
        while turns:
            began = self._context.now()
            yield turns[:size]
            each = max((self._context.now() - began) / size + self._read_seconds, QUICKEST_TURN_SECONDS)
            turns, size = turns[size:], size * 2
            # Each batch stores the whole record again, so the next takes all that the slice has time for.
            # But rogue access does not wait for so many intents to be stored.
            if turns and not turns[0].progress.is_urgent:
                size = max(size, int(self._writing_time.left() / each))

    def record_intent(self, writer: Writer, batch: Sequence[Turn]) -> None:
        if not self._has_time():
            return
        turns = [turn for turn in batch if turn.progress.next is Next.WRITE]
        for turn in turns:
            with suppress(InternalError), own_errors():  # it is logged, and must not stop other targets
                writer.intend(turn.plan.repair)
        self._store_intent([turn.progress for turn in turns])

    def write(self, writer: Writer, batch: Sequence[Turn]) -> None:
        for turn in batch:
            if not self._has_time() and turn.progress.next is Next.WRITE:
                turn.progress.cut_short()
                self._missed_turn.append(turn.progress)
            elif self._planner.controls is not self._planned_under:
                turn.progress.next = Next.READ
            else:
                self.had_turn.add(turn.progress.target)
                self._has_created |= turn.plan.observation.platform_id is None
                self._writing_time.spend(self._read_seconds)
                self._write_target(writer, turn.progress, turn.plan, self._writing_time.share(turn.share))

    def to_read_again(self) -> list[str]:
        """Returns them after any pause that the platform needs to show the writes."""
        for progress in self._open.values() if self._has_created else ():
            if progress.is_idle and progress.plan and progress.plan.observation.unresolved:
                progress.next = Next.READ  # it may name what was just created
        if again := [progress for progress in self._open.values() if progress.next is Next.READ]:
            self._context.ports.clock.sleep(max(progress.wait for progress in again))
        return [progress.target for progress in again]

    def remaining(self) -> list[TargetProgress]:
        """The targets that `read` has not yielded, once no round follows."""
        return [progress for progress in self._open.values() if progress.has_report]

    def unwritten(self) -> list[TargetProgress]:
        """The targets that only wait for their turn, in order. Those that a limit judges stay together."""
        return [
            progress
            for progress in self._missed_turn
            if progress.unfinished and progress.plan and not progress.is_urgent
            if progress.target not in self.had_turn and progress.target not in self._judged
        ]

    def abandon(self, error: PlatformError) -> list[TargetProgress]:
        """As `remaining`, after an error that stops the whole connection."""
        for target, progress in self._open.items():
            progress.interrupt(self._planner.unread(target, error))
        return self.remaining()

    def _fetch_states(self, targets: Sequence[str], place: int) -> None:
        """Fetches this target's state with the next that are likely to be needed. A slice may end early."""
        context, fetched, may_skip = self._context, self._context.ahead.states, self._proven.may_skip
        if targets[place] not in fetched:
            is_surprise = may_skip(targets[place])  # then its neighbours may have changed too
            likely = (t for t in targets[place:] if t not in fetched and (is_surprise or not may_skip(t)))
            chunk = list(islice(likely, STATES_AT_ONCE))
            fetched |= dict.fromkeys(chunk) | context.ports.table.target_states(context.connection, chunk)

    def _start(self, target: str) -> TargetProgress:
        context = self._context
        [(_, state)] = stored_states(context.ports.table, context.connection, [target], context.ahead.states)
        self.lost += [target] if state.lost else []
        progress = TargetProgress(target, state, skips_backoff=target in self._skip_backoff)
        if state.open_run and self._log.has_record(state.open_run):
            progress.interrupted_run = state.open_run
        return progress

    def _plan(
        self, progress: TargetProgress, reading: Observation | TargetReport, reading_time: ReadingSlice
    ) -> bool:
        """Returns whether no later step of the pass has anything to do for the target."""
        if isinstance(reading, TargetReport):
            progress.cannot_plan(reading)
        elif draft := self._draft(progress, reading):
            self._drafts[progress.target] = draft
            reading_time.note_work(urgent=draft.may_write and shows_rogue_access(draft))
        elif not progress.is_idle:
            reading_time.note_work(urgent=progress.is_urgent)
        else:
            return not reading.unresolved and not self._planner.duplicate(progress.target)
        return False

    def _draft(self, progress: TargetProgress, observation: Observation) -> Draft | None:
        """Plans the target. If that needs a verdict first, returns the draft instead."""
        progress.note_instance(observation.instance)
        refused = progress.retries.refusals(self._context.now())
        try:
            draft = self._planner.draft(observation, progress.state, refused)
            undo = self._undo.plan(draft, progress.state)
            if isinstance(undo, Finding):
                draft = replace(draft, findings=[*draft.findings, undo])
            elif undo and undo.changes:
                self._take(progress, undo)
                return None
            elif undo:  # it is complete, and the target is planned from what it left
                progress.remember(undo.memory, self._planner.endpoint)
                draft = self._planner.draft(observation, progress.state, refused)
        except InternalError as error:
            self._fail(progress, error)
            return None
        if draft.touched:
            return draft
        self._decide(progress, draft, None)
        return None

    def _decide(self, progress: TargetProgress, draft: Draft, verdict: Verdict | None) -> None:
        try:
            with own_errors():
                self._take(progress, decide(draft, verdict))
        except InternalError as error:
            self._fail(progress, error)

    def _take(self, progress: TargetProgress, plan: Plan) -> None:
        progress.remember(plan.memory, self._planner.endpoint)
        progress.take(plan, report := self._planner.report(plan))
        before = progress.before.report
        if before and before.fingerprint != report.fingerprint and (report.kept or before.kept):
            sightings = self._context.state.sightings
            self.moved[progress.target] = sightings.get(progress.target) or sightings.get(EVERY_TARGET)
        else:
            self.moved.pop(progress.target, None)

    def _fail(self, progress: TargetProgress, error: InternalError) -> None:
        progress.cannot_plan(self._planner.failure(progress.target, Status.FAILED, [error.finding]))

    def _has_time(self) -> bool:
        return self._writing_time.lasts() and self._context.keeper.has_time_to_write

    def _store_intent(self, progresses: Sequence[TargetProgress]) -> None:
        if not progresses:
            return
        for progress in progresses:
            progress.note_intent(self._log.id)
        context, states = self._context, {progress.target: progress.state.encode() for progress in progresses}
        unchanged.forget(context.state, states)
        save_states = partial(context.ports.table.save, context.keeper.lease, states, context.state.encode())
        self._log.record_intent(progresses, save_states)

    def _write_target(self, writer: Writer, progress: TargetProgress, plan: Plan, share: Slice) -> None:
        following_up = progress.next is Next.FOLLOW_UP
        progress.begin_writing(plan)
        try:
            with adapter_errors():
                steps = writer.finish(plan.observation) if following_up else writer.steps(plan.repair)
                first = next(steps, None)
            if following_up and first is None:
                progress.next = Next.DONE
                return
            if following_up:
                self._store_intent([progress])
            self._take_steps(progress, chain([first] if first else [], steps), share)
        except (LoginRefused, Throttled):
            raise
        except PlatformError as error:
            progress.write_failed(error)

    def _take_steps(self, progress: TargetProgress, steps: Iterator[Step], share: Slice) -> None:
        """Before each write, confirms the lease and that no control has changed."""
        keeper, is_first = self._context.keeper, True
        while step := _next_step(steps):
            if not ((share.lasts() and self._has_time()) or (is_first and keeper.has_time_to_write)):
                progress.unfinished = True
                return
            if self._controls_have_changed():
                return  # a pause, an exception or a block may have begun: plan again
            is_first = False
            self._context.counts["Writes"] += 1
            with keeper.writing(), adapter_errors():
                step()
        progress.writes.acknowledged = True

    def _controls_have_changed(self) -> bool:
        """Confirms the lease too. A new revision can show before its controls do, so it is not trusted."""
        self._rereads_controls |= self._context.keeper.confirm() != self._planner.controls.revision
        if (
            not self._rereads_controls
            or (latest := self._context.ports.table.controls()) == self._planner.controls
        ):
            return False
        self._planner.controls = latest
        return True


def _next_step(steps: Iterator[Step]) -> Step | None:
    with adapter_errors():
        return next(steps, None)
