"""Answers `plan --remote`, `--dry-run`, `who`, `adopt` and `doctor`. Each is given a Reader alone."""

import base64
from functools import partial

from pydantic import ValidationError

from grantkeeper.engine.catalog.compile import compile_proposal
from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.catalog.documents import Documents
from grantkeeper.engine.catalog.shared import read_shared
from grantkeeper.engine.catalog.snapshot import read_whole
from grantkeeper.engine.connect import open_platform
from grantkeeper.engine.context import Context
from grantkeeper.engine.controls import principal_names
from grantkeeper.engine.messages import Trigger
from grantkeeper.engine.people import team_users, with_users
from grantkeeper.engine.planner import Planner
from grantkeeper.engine.preview import preview
from grantkeeper.engine.queries import doctor
from grantkeeper.engine.queries.adopt import Adopter
from grantkeeper.engine.queries.who import who
from grantkeeper.engine.records import (
    MAX_PROPOSAL_BYTES,
    MAX_PROPOSAL_FILES,
    PROPOSAL_TOO_LARGE,
    Proposal,
    RequestReply,
    proposal_key,
)
from grantkeeper.engine.slices import Slice
from grantkeeper.engine.state import stored_states
from grantkeeper.estate.keys import is_desired_key
from grantkeeper.model.contract import Reader
from grantkeeper.model.entries import Action, PrincipalNames
from grantkeeper.model.errors import PlatformError
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.model.reports import Cause

_DOCTOR_WATCH_SECONDS = 20
_JUDGED_IN_PART = Finding(
    "judged_in_part",
    "this plan was made in slices; a pass judges all together, so the connection's limit may hold this",
    Severity.NOTE,
)


def answer(context: Context, catalog: Catalog) -> RequestReply:
    message = context.message
    documents = _proposed(context, catalog) if message.proposal else catalog.documents
    if isinstance(documents, Finding):
        return RequestReply(findings=[documents])
    planner = context.planner(catalog, documents, context.routes().only(documents.known))
    if message.proposal and catalog.documents.known - documents.known:
        planner.last_deletion = context.now()
    chosen = documents.matching(message.hint.targets) if message.hint.targets else documents.targets
    targets = sorted(target for target in chosen if target > message.cursor)
    is_doctor = message.trigger is Trigger.DOCTOR
    try:
        with open_platform(context, catalog, insist=is_doctor, fresh=True) as (reader, _):
            if is_doctor:
                checks, until = doctor.checks(catalog, reader), context.now() + _DOCTOR_WATCH_SECONDS
                checks += doctor.watch_checks(
                    catalog, reader, context.state.watch, lambda: context.now() < until
                )
                return RequestReply(checks=checks)
            if message.trigger is Trigger.WHO:
                return who(planner, reader, _names_asked_for(context, catalog), message)
            if message.adopt:
                return Adopter(context, planner, catalog.documents, reader, message.adopt).answer()
            return _plan(context, planner, reader, targets)
    except PlatformError as error:
        if is_doctor:
            return RequestReply(checks=doctor.checks_until(catalog, error))
        unreadable = [planner.unread(target, error) for target in targets if message.trigger is Trigger.PLAN]
        return RequestReply(targets=unreadable, findings=[error.finding])


def _names_asked_for(context: Context, catalog: Catalog) -> PrincipalNames:
    """The teams are read anew, since a catalog has them only if its documents use them."""
    bucket, name, people = context.ports.bucket, context.message.name, catalog.estate.people
    shared = read_whole(bucket, partial(read_shared, connections=catalog.endpoints(bucket)))
    users = team_users(name, people, shared.persons, context.blocks(context.ports.table.controls()))
    return principal_names(name, with_users(people, name, users.get(context.connection, ())))


def _proposed(context: Context, catalog: Catalog) -> Documents | Finding:
    blob = context.ports.bucket.get(proposal_key(context.message.request or ""), limit=MAX_PROPOSAL_BYTES + 1)
    if blob and len(blob.data) > MAX_PROPOSAL_BYTES:
        return PROPOSAL_TOO_LARGE
    try:
        proposal = Proposal.model_validate_json(blob.data if blob else b"")
        if len(proposal.files) > MAX_PROPOSAL_FILES:
            return PROPOSAL_TOO_LARGE
        files = {key: base64.b64decode(data) for key, data in proposal.files.items() if is_desired_key(key)}
    except (ValidationError, ValueError):
        return Finding("no_proposal", "the documents to plan did not arrive; try again")
    return compile_proposal(catalog, files, [*catalog.endpoints(context.ports.bucket), *proposal.connections])


def _plan(context: Context, planner: Planner, reader: Reader, targets: list[str]) -> RequestReply:
    states = stored_states(context.ports.table, context.connection, targets)
    ledger, go_on = context.state.ledger, Slice(context.ports.clock).lasts
    reports = preview(planner, reader, targets, states=states, ledger=ledger, go_on=go_on, raising=True)
    left = targets[len(reports) :]
    for report in reports if left or context.message.cursor else ():
        if any(
            c.cause is Cause.DOCUMENT and c.action is not Action.ADD and not c.held for c in report.changes
        ):
            report.findings = [*report.findings, _JUDGED_IN_PART]
    return RequestReply(
        done=not left, cursor=targets[len(reports) - 1] if left else "", remaining=len(left), targets=reports
    )
