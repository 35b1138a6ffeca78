"""Repairs a policy so that each write changes a packet's fate only to what the goal gives it.

So nothing passes that both the start and the goal deny, and nothing stops that both allow, whichever rules
overlap. The goal's rules are enabled from the top down, so that one matches first only if it does in the
goal. The old rules then go from the bottom up, so that no packet falls from one of them to another. Each
write is chosen from the latest read alone, so a repair can be resumed from anywhere.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile

from grantkeeper.model.contract import Repair, Step
from grantkeeper.model.entries import Entry, Nature
from grantkeeper.model.errors import EntryRefused, PlatformError
from grantkeeper.platforms.fmc.client import BadRequest
from grantkeeper.platforms.fmc.shapes import Json

from .alignment import Alignment, Anchor, GoalRule, Readiness, verdict
from .attempts import Attempts
from .editor import PolicyEditor
from .entries import CATEGORY, TEMPORARY, rule_key, temporary_stem
from .snapshot import LiveRule
from .spec import BLOCKING, INTERACTIVE, RULE, Spec, by_id, effective
from .stand_ins import StandIns

RULES_PER_WRITE = 50
IDS_PER_DELETE = 100


class PolicyRepair:
    """Chooses one policy's writes, each from the read that followed the last."""

    def __init__(self, editor: PolicyEditor, attempts: Attempts, stand_ins: StandIns, repair: Repair) -> None:
        self._editor = editor
        self._repair = repair
        self._goals = [GoalRule(entry, rank) for rank, entry in enumerate(_rules_of(repair))]
        settings = (entry.detail["spec"] for entry in repair.goal if entry.nature is Nature.SETTING)
        given = {name: value for setting in settings for name, value in setting.items()}
        self._default = effective(editor.snapshot.default | given)
        self._batch = RULES_PER_WRITE
        self._attempts = attempts
        self._stand_ins = stand_ins
        self._misstored: list[tuple[LiveRule, Spec, GoalRule]] = []  # each with what was sent

    def steps(self) -> Iterator[Step]:
        # One surplus rule and nothing else: the goal is a single delete away, whatever the rule does.
        now = self._aligned()
        only_removes = [change.after for change in self._repair.changes] == [None]
        if only_removes and len(now.stale) == 1 and not now.missing:
            yield partial(self._editor.delete_rules, now.stale, last=True)
        else:
            while step := next(self._writes(now), None):
                yield step
                now = self._aligned()
        if not any(TEMPORARY.fullmatch(anchor.row.name) for anchor in now.anchors):
            self._stand_ins.retire()

    def _aligned(self) -> Alignment:
        return Alignment(self._editor.snapshot, self._goals, self._repair)

    def _writes(self, now: Alignment) -> Iterator[Step]:
        """What is left to do, in the safe order. Only the first is ever carried out."""
        if self._misstored:
            yield self._discard_misstored
        yield from self._draft(now)
        drafts = [anchor for anchor in now.anchors if anchor.progress is Readiness.DRAFT]
        yield from self._rewrite("enable", drafts)
        yield from self._set_default(self._default)
        yield from self._retire(now)
        misnamed = [anchor for anchor in now.anchors if anchor.row.key != anchor.goal.entry.key]
        yield from self._rewrite("rename", [a for a in misnamed if a.row.key not in self._repair.kept])
        live = {category.name for category in self._editor.snapshot.categories}
        for name in (name for name in now.categories if name not in live):
            yield self._tried(
                "add", CATEGORY + name, self._editor.add_category, name, now.categories[name], None
            )

    def _retire(self, now: Alignment) -> Iterator[Step]:
        """Takes the lowest old rules away. Those that treat traffic alike can go together, in any order."""
        lowest = list(
            takewhile(lambda row: verdict(row.spec) == verdict(now.stale[-1].spec), now.stale[::-1])
        )
        in_place = now.overwritable(lowest[::-1])
        # Only while a changed block is as it was does a new plan see that others must pass a kept permit.
        kept = (row.index for row in self._editor.snapshot.own if row.key in self._repair.kept)
        if in_place and (fence := next((at for at in kept if at > in_place[0].row.index), None)):
            staying = {anchor.row.id for anchor in in_place}
            yield from self._delete([row for row in lowest if row.index > fence and row.id not in staying])
        yield from self._rewrite("overwrite", in_place)
        yield from self._delete(lowest)

    def _draft(self, now: Alignment) -> Iterator[Step]:
        """Puts every rule of the goal in its place. New and changed ones are disabled, and decide nothing."""
        unsettled = [*now.missing, *(a.goal for a in now.anchors if a.progress is not Readiness.DONE)]
        for goal in (goal for goal in unsettled if goal.entry.key in self._repair.kept):
            message = f"the document cannot be met without rewriting `{goal.entry.label}`, which is kept"
            raise PlatformError(
                "kept_rule_in_the_way", f"{message}; move or declare it", entries=(goal.entry.label,)
            )
        for category in self._editor.snapshot.categories:
            if CATEGORY + category.name not in self._repair.kept and now.is_misplaced(category):
                yield self._tried("delete", CATEGORY + category.name, self._editor.delete_category, category)
        yield from self._delete([row for row in now.stale if not verdict(row.spec)])
        changed = [anchor for anchor in now.anchors if anchor.progress is Readiness.DIFFERENT]
        yield from self._rewrite("rewrite", changed)
        if now.missing:
            run = now.next_run(self._batch)
            run = run[: self._batch_size("place", run[0])]
            (section, name), below = run[0].place, now.row_below(run)
            if name and all(category.name != name for category in self._editor.snapshot.categories):
                yield self._tried("add", CATEGORY + name, self._editor.add_category, name, section, below)
            below = below if below and (name is None or below.place.category == name) else None
            yield self._tried("place", run[0].entry.label, self._add, run, below)

    def _delete(self, rows: Sequence[LiveRule]) -> Iterator[Step]:
        if rows := rows[:IDS_PER_DELETE]:
            yield self._tried("delete", rows[0].name, self._editor.delete_rules, rows, False)

    def _rewrite(self, verb: str, anchors: Sequence[Anchor]) -> Iterator[Step]:
        """Gives rows their goal's content. One that is `DIFFERENT` stays disabled until it is read back."""

        def write() -> None:
            specs = [a.goal.draft if a.progress is Readiness.DIFFERENT else a.goal.spec for a in batch]
            taken = self._taken()
            names = [self._name(a.goal, taken, a.row) for a in batch]
            bodies = list(map(_body, goals, specs, names))
            if rejection := self._editor.replace_rules([anchor.row for anchor in batch], bodies):
                self._narrow_down(goals, rejection)
            elif verb in ("rewrite", "overwrite"):
                self._check_stored(goals, specs, names, before=[anchor.row for anchor in batch])

        batch = anchors[: self._batch_size(verb, anchors[0].goal)] if anchors else ()
        if goals := [anchor.goal for anchor in batch]:
            yield self._tried(verb, goals[0].entry.label, write)

    def _batch_size(self, verb: str, first: GoalRule) -> int:
        """A batch that an earlier slice sent in vain may have been refused, so its first rule goes alone."""
        return 1 if self._attempts.count(verb, first.entry.label) else self._batch

    def _set_default(self, spec: Spec) -> Iterator[Step]:
        if by_id(spec) != by_id(self._editor.snapshot.default):
            yield self._tried("set", "default_action", self._editor.set_default, spec)

    def _taken(self) -> set[str]:
        return {rule_key(row.name) for row in self._editor.snapshot.own}

    def _name(self, goal: GoalRule, taken: set[str], row: LiveRule | None = None) -> str:
        """The rule's own name if it is free, and otherwise a stand-in's."""
        others = taken - {rule_key(row.name)} if row else taken
        if rule_key(goal.entry.label) not in others:
            return goal.entry.label
        return self._stand_ins.name(goal.entry.key, goal.content, others)

    def _add(self, run: Sequence[GoalRule], below: LiveRule | None) -> None:
        taken = self._taken()
        specs, names = [goal.draft for goal in run], [self._name(goal, taken) for goal in run]
        rejection = self._editor.add_rules(list(map(_body, run, specs, names)), run[0].place, below)
        self._check_stored(run, specs, names)
        astray = run[0] in self._aligned().missing and (len(run) == 1 or not rejection)
        recounted = astray and not self._attempts.are_spent("place", run[0].entry.label)
        recounted = recounted and self._editor.count_the_other_way()
        if rejection and not recounted:
            self._narrow_down(run, rejection)

    def _narrow_down(self, goals: Sequence[GoalRule], rejection: BadRequest) -> None:
        """FMC does not say which rule of a batch it refuses, so from here on they go one by one."""
        if len(goals) == 1:
            raise _refusal(goals[0], "rule_refused", str(rejection))
        self._batch = 1

    def _check_stored(
        self,
        goals: Sequence[GoalRule],
        specs: Sequence[Spec],
        names: Sequence[str],
        before: Sequence[LiveRule] = (),
    ) -> None:
        """A row that is as it was `before` is left alone: that write was lost, and is tried again."""
        unchanged = {row.id: row.content for row in before}
        stored = {row.name: row for row in self._editor.snapshot.own if row.content != unchanged.get(row.id)}
        written = zip(map(stored.get, names), map(by_id, specs), goals, strict=True)
        self._misstored = [(row, sent, goal) for row, sent, goal in written if row and row.content != sent]

    def _discard_misstored(self) -> None:
        """A rule that lost a reference may match anything. It must not lie there for someone to enable."""
        self._editor.delete_rules([row for row, _, _ in self._misstored], last=True)
        row, sent, goal = self._misstored[0]
        fields = ", ".join(f"`{f}`" for f in sorted(sent | row.content) if sent.get(f) != row.content.get(f))
        message = f"FMC did not store {fields} as sent, so the rule was withdrawn; check each `id` and `type`"
        raise _refusal(goal, "rule_not_stored", message)

    def _tried(self, verb: str, name: str, write: Callable[..., object], *arguments: object) -> Step:
        """The write as a step. A batch goes by the name of its first rule."""

        def step() -> None:
            self._attempts.note(verb, name)
            try:
                write(*arguments)
            except PlatformError:
                self._attempts.forget()  # the engine counts errors itself
                raise

        return step


def _body(goal: GoalRule, spec: Spec, name: str) -> Json:
    description = goal.entry.detail.get("description")
    return RULE.write(spec) | {"name": name} | ({"description": description} if description else {})


def _rules_of(repair: Repair) -> Iterator[Entry]:
    """A goal may leave a stand-in as it is, and yet change the rule that it stands in for. It is used."""
    changing = {temporary_stem(change.key) for change in repair.changes if change.after}
    for entry in (entry for entry in repair.goal if entry.in_order):
        temporary = entry.scaffolding and entry.key not in repair.kept and TEMPORARY.fullmatch(entry.label)
        if not (temporary and temporary[1] in changing):
            yield entry


def _refusal(goal: GoalRule, code: str, why: str) -> PlatformError:
    """The rest of the goal is safe without a permit, but not without a block."""
    label, message = goal.entry.label, f"`{goal.entry.label}`: {why}"
    if verdict(goal.spec) in (BLOCKING, INTERACTIVE):
        return PlatformError(code, message, entries=(label,))
    return EntryRefused(goal.entry.key, code, message)
