"""The platform contract: all that another package may import, with `grantkeeper.hooks.hint` for its webhook.

Every other module is private, and may change in any release.
"""

from grantkeeper.conversion.contract import Converter, Item, SourceFile
from grantkeeper.conversion.contract import DocumentDraft as Draft
from grantkeeper.conversion.resources import Block, CannotConvert, Resource
from grantkeeper.hooks.hint import Hint
from grantkeeper.model.contract import (
    TEAM_MEMBER,
    CatchAll,
    EntryIndex,
    Found,
    Kind,
    Observation,
    Reader,
    Reading,
    Repair,
    Step,
    Unreadable,
    Wanted,
    Writer,
)
from grantkeeper.model.documents import Choice, DeclaredEntry, Document, Expiring, Name, Strict
from grantkeeper.model.entries import Action, Change, Effect, Entry, Nature, Principal
from grantkeeper.model.errors import (
    EntryRefused,
    LoginRefused,
    NotResolved,
    PlatformError,
    SessionExpired,
    Throttled,
    Unavailable,
)
from grantkeeper.model.findings import Check, Finding, Flaw, Severity
from grantkeeper.model.settings import ConnectionSettings, Credential
from grantkeeper.model.watch import BlindSpot, CannotSee, Fact, Judgement, Part, Watcher
from grantkeeper.platforms.feed import FeedOverflow, Record, poll_feed
from grantkeeper.platforms.handlers import Connector, Handler
from grantkeeper.platforms.http import Http, Reply
from grantkeeper.platforms.names import NameIndex, declared_twice, only_match, renamed, wildcards
from grantkeeper.platforms.paging import all_pages
from grantkeeper.platforms.platform import Link, Platform
from grantkeeper.platforms.session import Session
from grantkeeper.platforms.sets import Listing, SetHandler, WholeSetHandler

__all__ = [
    "TEAM_MEMBER",
    "Action",
    "BlindSpot",
    "Block",
    "CannotConvert",
    "CannotSee",
    "CatchAll",
    "Change",
    "Check",
    "Choice",
    "ConnectionSettings",
    "Connector",
    "Converter",
    "Credential",
    "DeclaredEntry",
    "Document",
    "Draft",
    "Effect",
    "Entry",
    "EntryIndex",
    "EntryRefused",
    "Expiring",
    "Fact",
    "FeedOverflow",
    "Finding",
    "Flaw",
    "Found",
    "Handler",
    "Hint",
    "Http",
    "Item",
    "Judgement",
    "Kind",
    "Link",
    "Listing",
    "LoginRefused",
    "Name",
    "NameIndex",
    "Nature",
    "NotResolved",
    "Observation",
    "Part",
    "Platform",
    "PlatformError",
    "Principal",
    "Reader",
    "Reading",
    "Record",
    "Repair",
    "Reply",
    "Resource",
    "Session",
    "SessionExpired",
    "SetHandler",
    "Severity",
    "SourceFile",
    "Step",
    "Strict",
    "Throttled",
    "Unavailable",
    "Unreadable",
    "Wanted",
    "Watcher",
    "WholeSetHandler",
    "Writer",
    "all_pages",
    "declared_twice",
    "only_match",
    "poll_feed",
    "renamed",
    "wildcards",
]
