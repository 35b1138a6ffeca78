"""Carries out `undo`. Its authority is a pause that names the run to take back."""

from functools import cache, partial

from grantkeeper.engine.controls import ControlType
from grantkeeper.engine.planner import Planner
from grantkeeper.engine.ports import Bucket
from grantkeeper.engine.records import RunRecord, Undo
from grantkeeper.engine.run_index import read_run
from grantkeeper.engine.state import TargetState
from grantkeeper.model.documents import Mode
from grantkeeper.model.findings import Finding
from grantkeeper.planning.draft import Draft
from grantkeeper.planning.plan import Plan
from grantkeeper.planning.report import fingerprint
from grantkeeper.planning.undo import plan_undo


class UndoPlanner:
    """Finds the undo that is asked of a target, and checks that it is still safe."""

    def __init__(self, bucket: Bucket, planner: Planner) -> None:
        self._planner = planner
        self._record = cache(partial(read_run, bucket))

    def plan(self, draft: Draft, state: TargetState) -> Plan | Finding | None:
        """What is left of the undo, if one is asked, or why it is refused. Notes its progress in `state`."""
        read = draft.read
        pauses = (
            self._planner.active(ControlType.PAUSE, read.observation.target) if read.inputs.paused else []
        )
        control = max(pauses, key=lambda pause: pause.at, default=None)  # a later pause stops an undo too
        if not (control and control.undo) or control.id == state.undone:
            return None

        record, target = self._record(control.undo), f"{self._planner.connection}/{read.observation.target}"
        if record is None or target not in record.undo:
            why = "the run's record holds nothing to take back here"
        elif read.inputs.mode is Mode.OBSERVE:
            why = "the mode is `observe`, so nothing is written"
        elif _is_another_server(draft, record.undo[target]):
            why = "the connection's URL now leads to another server"
        elif state.undoing != control.id and _has_changed(draft, record, target):
            why = "the target has changed since; publish the earlier document instead"
        else:
            undo = record.undo[target]
            plan = plan_undo(draft, undo.goal, set(undo.ownership), undo.withheld)
            state.undoing, state.undone = (control.id, state.undone) if plan.changes else (None, control.id)
            return plan
        state.undone = control.id
        return Finding("undo_refused", f"run {control.undo} was not undone: {why}")


def _is_another_server(draft: Draft, undo: Undo) -> bool:
    return undo.instance != draft.memory.instance if undo.instance else draft.memory.server_changed


def _has_changed(draft: Draft, record: RunRecord, target: str) -> bool:
    left = next(report.fingerprint for report in record.targets if report.target == target)
    return left != fingerprint(draft.read.observation, ordered=draft.read.kind.ordered)
