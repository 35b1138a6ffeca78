"""Reads targets and drafts their plans. Passes and previews share it, so a preview shows what a pass does."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import overload

from grantkeeper.engine.bindings import Bindings, Matcher, kind_word
from grantkeeper.engine.catalog.contents import platform_settings_digest
from grantkeeper.engine.catalog.documents import Documents
from grantkeeper.engine.catalog.routes import Routes
from grantkeeper.engine.controls import Control, Controls, ControlType, blocked_names, widest_first
from grantkeeper.engine.state import TargetState
from grantkeeper.model.contract import IsKnown, Observation, Reader, Reading, Unreadable, Wanted
from grantkeeper.model.documents import Document
from grantkeeper.model.errors import (
    InternalError,
    PlatformError,
    Throttled,
    Unavailable,
    adapter_errors,
    own_errors,
)
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.model.reports import Status, TargetReport
from grantkeeper.model.settings import ConnectionSettings, endpoint_of
from grantkeeper.model.text import digest
from grantkeeper.planning.draft import Draft, draft_plan
from grantkeeper.planning.inputs import Allowance, Approval, Memory, PlanInputs
from grantkeeper.planning.plan import Plan
from grantkeeper.planning.report import describe
from grantkeeper.platforms.budget import Clock


@dataclass
class Planner:
    """Joins a connection's documents, settings and controls to what a reader observes."""

    connection: str
    settings: ConnectionSettings
    documents: Documents
    clock: Clock = field(default_factory=Clock)
    routes: Routes = field(default_factory=Routes)
    controls: Controls = field(default_factory=lambda: Controls((), 0))
    people: Mapping[str, Sequence[str]] = field(default_factory=dict)
    last_deletion: float = 0
    routes_changed: bool = False
    bindings: Bindings = field(default_factory=dict)
    endpoints: Mapping[str, str] = field(default_factory=dict)  # of every connection; only bindings need them
    planned: dict[str, Document] = field(default_factory=dict)  # in a preview: what the plan would create

    @cached_property
    def endpoint(self) -> str:
        return endpoint_of(self.settings)

    @cached_property
    def _settings_digest(self) -> str:
        return digest(sorted(self.settings.protect), platform_settings_digest(self.settings))

    @overload
    def read(
        self, reader: Reader, targets: Sequence[str]
    ) -> Iterator[tuple[str, Observation | TargetReport]]: ...

    @overload
    def read(
        self, reader: Reader, targets: Sequence[str], is_known: IsKnown | None
    ) -> Iterator[tuple[str, Observation | TargetReport | None]]: ...

    def read(
        self, reader: Reader, targets: Sequence[str], is_known: IsKnown | None = None
    ) -> Iterator[tuple[str, Observation | TargetReport | None]]:
        """Each target in turn, with a finished report in place of an observation if it cannot be planned.

        It gives None for a target whose stamp `is_known`.
        """
        documents = self.documents
        readings = self._readings(reader, [target for target in targets if target in documents], is_known)
        for target in targets:
            if target not in documents:
                yield target, self.failure(target, Status.INVALID, documents.errors(target))
            elif (reading := next(readings)) is None:
                yield target, None
            elif isinstance(reading, Unreadable):
                self.routes_changed |= self.routes.note_unread(target)
                yield target, self.failure(target, _status_of(reading.finding), [reading.finding])
            else:
                self.routes_changed |= self.routes.note_instance(reading.instance)
                self.routes_changed |= self.routes.learn(target, reading.platform_id)
                self.routes_changed |= self.routes.note_alias(target, reading.alias)
                is_followed = any(finding.code == "renamed" for finding in reading.findings)
                self.routes_changed |= self.routes.note_followed(target, is_followed)
                notes = documents.notes(target)
                yield target, replace(reading, findings=[*reading.findings, *notes]) if notes else reading

    def _readings(
        self, reader: Reader, targets: Sequence[str], is_known: IsKnown | None
    ) -> Iterator[Reading | None]:
        """A target that keeps failing is unreadable by itself, as long as another can still be read."""
        done = 0
        while done < len(targets):
            try:
                for reading in self._observe(reader, targets[done:], is_known):
                    done += 1
                    yield reading
            except PlatformError as error:
                others = [other for other in self.documents if other != targets[done]]
                if not (others and _may_be_one_targets(error)):
                    raise
                # A different one each time, in case that one is broken too.
                next(self._observe(reader, [others[int(self.clock.now()) % len(others)]], None))
                done += 1
                yield Unreadable(targets[done - 1], error.finding)

    def _observe(
        self, reader: Reader, targets: Sequence[str], is_known: IsKnown | None
    ) -> Iterator[Reading | None]:
        with adapter_errors():
            wanted, documents = list(self._wanted(targets)), self.documents
            readings = (
                reader.observe_unless(wanted, documents, is_known)
                if is_known
                else reader.observe(wanted, documents)
            )
            yield from (reading for _, reading in zip(targets, readings, strict=True))

    def wanted(self, target: str) -> Wanted:
        return next(self._wanted([target]))

    def _wanted(self, targets: Sequence[str]) -> Iterator[Wanted]:
        routes, documents, kind = self.routes, self.documents, self.documents.kind
        ids, last_id, planned = routes.known_ids, routes.known_id, dict[str, Document]()
        for target in targets:
            if self.planned:
                planned = {t: one for t, one in self.planned.items() if kind(t).stage < kind(target).stage}
            yield Wanted(target, documents[target], last_id(target), planned, ids, routes.instance)

    def duplicate(self, target: str) -> TargetReport | None:
        """The report of a target that is the same object as another. That shows once both have been read.

        A document that names the object beats one that only follows it, so a rename ends no guarding.
        """
        rivals = self.routes.other_names(target, self.routes.ids.get(target, ""))
        followed = self.routes.followed
        if not (rivals := [one for one in rivals if target in followed or one not in followed]):
            return None
        message = f"`{self.connection}/{rivals[0]}` is the same object under another name; keep one document"
        return self.failure(target, Status.INVALID, [Finding("duplicate_target", message, Severity.REFUSAL)])

    def draft(
        self, observation: Observation, state: TargetState, refused: Mapping[str, Finding] | None = None
    ) -> Draft:
        memory = state.memory if state.endpoint == self.endpoint else Memory()
        with own_errors():
            inputs = self.inputs(observation, memory)
            if refused:
                inputs = replace(inputs, refused=_still_refused(refused, observation, inputs))
            return draft_plan(self.documents.kind(observation.target), observation, inputs, memory)

    def inputs(self, observation: Observation, memory: Memory | None = None) -> PlanInputs:
        now, target = self.clock.now(), observation.target
        pauses = self._controls_on(ControlType.PAUSE, target)
        return PlanInputs(
            now=now,
            mode=self.settings.mode.at_most(observation.document.mode),
            limits=self.settings.limits,
            protect=self.settings.protect,
            settings_digest=self._settings_digest,
            paused=any(pause.active(now) for pause in pauses) or bool(self._lost_pauses(observation, memory)),
            pause_ended=max((pause.until or 0 for pause in pauses if not pause.active(now)), default=0),
            allowances=list(self._allowances(observation, memory)),
            blocked=blocked_names(self.active(ControlType.BLOCK, target), self.people),
            approvals=[
                Approval(c.id, c.subject, c.at, c.until or now)
                for c in self.active(ControlType.APPROVE, target)
            ],
            documented=self.documents.known,
            any_invalid=bool(self.documents.broken),
            last_deletion=self.last_deletion,
        )

    def active(self, type: ControlType, target: str) -> list[Control]:
        now = self.clock.now()
        return [control for control in self._controls_on(type, target) if control.active(now)]

    def followed_controls(self) -> list[Control]:
        """Every control, with `applies_to` set to the names that it has followed on this connection."""
        ids = {target: self.routes.ids.get(target) for target in self.documents.targets if self.bindings}
        return [
            control.model_copy(update={"applies_to": names})
            if (names := self._matcher.new_names(control, ids))
            else control
            for control in self.controls.current
        ]

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.connection, {**self.endpoints, self.connection: self.endpoint}, self.bindings)

    def _controls_on(self, type: ControlType, target: str) -> list[Control]:
        id = self.routes.ids.get(target)
        return [c for c in self.controls.current if c.type is type and self._matcher.reaches(c, target, id)]

    def _all_active(self, type: ControlType) -> list[Control]:
        now = self.clock.now()
        return [control for control in self.controls.current if control.type is type and control.active(now)]

    def _may_mean(self, control: Control, observation: Observation) -> bool:
        known = self.documents.known
        return self._matcher.may_mean(control, observation.target, observation.platform_id, known)

    def _lost_pauses(self, observation: Observation, memory: Memory | None) -> list[Control]:
        """Pauses that have lost their target, which this one may be. One that we have managed is not."""
        if memory is None or memory.guard or memory.owned:
            return []
        return [pause for pause in self._all_active(ControlType.PAUSE) if self._may_mean(pause, observation)]

    def _allowances(self, observation: Observation, memory: Memory | None) -> Iterator[Allowance]:
        """The exceptions on this target, and those made on another target that shows the same entry."""
        elsewhere = defaultdict(list)
        for control in self._all_active(ControlType.ALLOW):
            is_newer = memory and (not memory.guard or memory.guarded_since >= control.at)
            if self._matcher.reaches(control, observation.target, observation.platform_id) or (
                is_newer and self._may_mean(control, observation)
            ):
                yield Allowance(control.subject, control.role)
            if self.documents.catch_alls:
                elsewhere[control.subject.casefold()].append(control)
        kind = self.documents.platform.kind(observation.document.kind)
        for entry in (*observation.live, *observation.declared) if elsewhere else ():
            for word, id, label in kind.also_shown_on(observation, entry):
                for control in (
                    *elsewhere.get(label.casefold(), ()),
                    *elsewhere.get(entry.key.casefold(), ()),
                ):
                    targets = (t for t in self.routes.targets_of(id) if kind_word(t) == word)
                    if self._matcher.is_bound_to(control, word, id) or any(
                        self._matcher.reaches(control, target, id) for target in targets
                    ):
                        yield Allowance(entry.key, control.role)

    def report(self, plan: Plan) -> TargetReport:
        target = plan.observation.target
        report = describe(
            self.connection, plan, self.documents.source(target), ordered=self.documents.kind(target).ordered
        )
        if plan.inputs.paused:
            pauses = self.active(ControlType.PAUSE, target)
            lost = [] if pauses else self._lost_pauses(plan.observation, Memory())
            report.paused_by = widest_first(pause.target for pause in (*pauses, *lost))
            report.findings = [*report.findings, *map(_perhaps_paused, lost)]
        return report

    def unread(self, target: str, error: PlatformError) -> TargetReport:
        """The report of a target whose whole connection could not be read."""
        if target in self.documents:
            return self.failure(target, Status.UNREADABLE, [error.finding])
        return self.failure(target, Status.INVALID, self.documents.errors(target))

    def failure(self, target: str, status: Status, findings: Sequence[Finding]) -> TargetReport:
        document = self.documents.get(target)
        return TargetReport(
            target=f"{self.connection}/{target}",
            mode=self.settings.mode.at_most(document.mode if document else None),
            status=status,
            findings=list(findings),
            document=self.documents.source(target),
        )


def _perhaps_paused(pause: Control) -> Finding:
    message = (
        f"`{pause.target}` is paused and has left the estate, and this new target may be it under another "
        "name; nothing is written here until that pause is ended"
    )
    return Finding("perhaps_paused", message, Severity.DRIFT)


def _may_be_one_targets(error: PlatformError) -> bool:
    """Whether the error may be one target's alone, and not the whole connection's."""
    is_odd = isinstance(error, InternalError) or error.code == "unexpected_reply"
    return is_odd or (isinstance(error, Unavailable) and not isinstance(error, Throttled))


def _still_refused(
    refused: Mapping[str, Finding], observation: Observation, inputs: PlanInputs
) -> dict[str, Finding]:
    """Those whose change is still wanted, as the removal of a blocked or expired grant is."""
    live = {entry.key: entry.value for entry in observation.live}
    wanted = {
        entry.key: entry.value
        for entry in observation.declared
        if not (entry.can_be_revoked and (inputs.blocks(entry) or inputs.has_expired(entry)))
    }
    return {key: why for key, why in refused.items() if live.get(key) != wanted.get(key)}


def _status_of(unreadable: Finding) -> Status:
    if unreadable.code == "internal_error":
        return Status.FAILED
    return Status.INVALID if unreadable.severity is Severity.REFUSAL else Status.UNREADABLE
