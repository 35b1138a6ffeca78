"""Runs the planner's table tests: a few passes over one target, with no platform and no store.

An entry of a set is written as a word: `a` is a grant, `-a` a restriction and `~a` a setting. `a=admin` has
another value, `a!` is built in, `a@50` expires at second 50, and `a>user/x` is decided by the document of
`user/x`. An ordered list is written as in `lists.py`.
"""

import re
from dataclasses import dataclass, field

import pytest

from grantkeeper.model.contract import Kind, Observation
from grantkeeper.model.documents import Document, Mode
from grantkeeper.model.entries import Effect, Entry, Nature, PrincipalNames
from grantkeeper.model.findings import Finding
from grantkeeper.model.settings import Limits
from grantkeeper.planning.draft import draft_plan
from grantkeeper.planning.holds import candidate, judge, standing_verdict
from grantkeeper.planning.inputs import Allowance, Approval, Memory, PlanInputs
from grantkeeper.planning.plan import decide
from grantkeeper.planning.report import describe
from tests.planning.lists import Rules, rules

HOUR = 3600
_WORD = re.compile(r"([-~]?)(\w+)(?:=(\w+))?(!?)(?:@(\d+))?(?:>(\S+))?")
_NATURES = {"": Nature.GRANT, "-": Nature.RESTRICTION, "~": Nature.SETTING}


class Members(Kind):
    """A set whose roles are `read` and the wider `admin`."""

    name = "toy.members"
    model = Document

    def target_name(self, document):
        return "t"

    def export(self, observation, entries):
        return {}

    def update_effect(self, before, after):
        if before.nature is Nature.SETTING:
            return Effect.NONE
        return Effect.WIDENS if after.value["role"] == "admin" else Effect.NARROWS


class CatchAll(Members):
    def is_catch_all(self, document):
        return True


SET, CATCH_ALL, LIST = Members(), CatchAll(), Rules()


def member(word):
    sign, key, role, built_in, expires, claimed_by = _WORD.fullmatch(word).groups()
    return Entry(
        key,
        key,
        {"role": role or ("none" if sign == "-" else "read")},
        _NATURES[sign],
        principals=(key,),
        protection="built in" if built_in else None,
        expires=float(expires) if expires else None,
        claimed_by=claimed_by,
    )


def many(count, start=0):
    """`u0 u1 u2` and so on."""
    return " ".join(f"u{number}" for number in range(start, start + count))


class Pass:
    """What one pass reads. Other keywords are fields of the document or of `PlanInputs`.

    `at` is the time; without it a pass comes a second after the one before. `approve` says that someone has
    just approved the hold id that the pass before showed.
    """

    def __init__(self, live, declared, *, at=None, approve=False, platform_id="id", unresolved=False, **rest):
        self.live, self.declared, self.at, self.approve = live, declared, at, approve
        self.platform_id, self.unresolved = platform_id, unresolved
        self.instance = rest.pop("instance", "")
        self.document = {name: rest.pop(name) for name in list(rest) if name in Document.model_fields}
        self.inputs = {"mode": self.document.pop("mode", Mode.ENFORCE), "limits": Limits(), **rest}


def settled(entries, **options):
    """A pass that finds the target as its document declares it."""
    return Pass(entries, entries, **options)


def users(names):
    return PrincipalNames(users=frozenset(names))


def allow(entry, role=None):
    return [Allowance(entry, role)]


class Target:
    """Carries the memory, the approvals and the clock from one pass to the next."""

    def __init__(self, kind=SET, name="t"):
        self.kind, self.name = kind, name
        self.memory, self.approvals, self.now, self.plan = Memory(), [], 0, None

    def draft(self, step):
        self.now = self.now + 1 if step.at is None else step.at
        if step.approve:
            assert self.plan.plan_id, "there is nothing to approve"
            self.approvals.append(Approval(f"at {self.now}", self.plan.plan_id, self.now, self.now + HOUR))
        parse = rules if self.kind.ordered else lambda text: [member(word) for word in text.split()]
        observation = Observation(
            f"{self.kind.word}/{self.name}",
            Document(**{"kind": self.kind.name, "authoritative": True, **step.document}),
            step.platform_id,
            parse(step.live),
            parse(step.declared),
            unresolved=[Finding("unknown_user", "nobody has that name")] if step.unresolved else [],
            instance=step.instance,
        )
        inputs = PlanInputs(**{"now": self.now, "approvals": tuple(self.approvals), **step.inputs})
        return draft_plan(self.kind, observation, inputs, self.memory)

    def decide(self, draft, verdict):
        self.plan = decide(draft, verdict)
        self.memory = Memory.model_validate_json(self.plan.memory.model_dump_json())
        return self.plan

    def run(self, *steps):
        """Plans each pass with this target alone on its connection, and returns the last plan."""
        for step in steps:
            draft, verdict = self.draft(step), None
            if draft.touched:
                asking = candidate(draft)
                judged, _ = judge({self.name: asking}, step.inputs["limits"], (), self.now)
                verdict = standing_verdict(draft, asking) or judged[self.name]
            self.decide(draft, verdict)
        return self.plan


@dataclass
class Row:
    """Passes, and what the last must plan. `changes` and `held` are always checked, the rest if given."""

    why: str
    passes: list
    changes: dict = field(default_factory=dict)  # cause -> "remove a b, add c"
    held: dict = field(default_factory=dict)  # holder -> the same
    kept: dict | None = None  # key -> reason
    owned: str | None = None
    newcomers: str | None = None
    goal: str | None = None  # keys, in order
    undo: str | None = None
    findings: list | None = None  # codes
    status: str | None = None
    kind: Kind = SET


def table(*rows):
    return pytest.mark.parametrize("row", rows, ids=[row.why for row in rows])


def planned(pairs):
    """Which entries a reorder moves is the planner's choice, so a row says only `move order`."""
    return sorted({(str(why), str(c.action), "order" if c.action == "move" else c.key) for c, why in pairs})


def expected(groups):
    phrases = [(reason, *phrase.split()) for reason, text in groups.items() for phrase in text.split(",")]
    return sorted((reason, action, key) for reason, action, *keys in phrases for key in keys)


def check(row):
    plan = Target(row.kind).run(*row.passes)
    assert planned(plan.changes) == expected(row.changes), planned(plan.changes)
    assert planned(plan.held) == expected(row.held), planned(plan.held)
    found = {
        "kept": {key: kept.reason for key, kept in plan.kept.items()},
        "owned": " ".join(sorted(plan.memory.owned)),
        "newcomers": " ".join(sorted(plan.memory.newcomers)),
        "goal": " ".join(entry.key for entry in plan.goal.entries),
        "undo": " ".join(sorted(entry.key for entry in plan.undo or ())),
        "findings": sorted(finding.code for finding in plan.findings),
        "status": describe("c", plan, None, ordered=row.kind.ordered).status,
    }
    given = {name: getattr(row, name) for name in found if getattr(row, name) is not None}
    assert {name: found[name] for name in given} == given, found
