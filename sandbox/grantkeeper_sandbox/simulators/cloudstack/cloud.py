"""What the cloud holds, and how it decides whether a call is allowed."""

import random
import re
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Literal

ROLE_TYPES = ("Admin", "ResourceAdmin", "DomainAdmin", "User")

# Some real APIs, each with the role types that may call it when no rule matches.
DEFAULTS: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys(
        (
            *("listCapabilities", "listVirtualMachines", "listVolumes"),
            *("deployVirtualMachine", "destroyVirtualMachine", "startVirtualMachine", "stopVirtualMachine"),
            *("rebootVirtualMachine", "createVolume", "deleteVolume", "createSnapshot", "listWebhooks"),
            *("listProjectRoles", "listProjectRolePermissions", "createProjectRolePermission"),
            *("updateProjectRolePermission", "deleteProjectRolePermission"),
        ),
        ROLE_TYPES,
    ),
    **dict.fromkeys(("listRoles", "createAccount", "deleteAccount"), ROLE_TYPES[:3]),
    **dict.fromkeys(
        (
            *("listRolePermissions", "createRolePermission", "updateRolePermission", "deleteRolePermission"),
            *("addHost", "deleteHost", "updateConfiguration"),
        ),
        ROLE_TYPES[:1],
    ),
    **dict.fromkeys(("getUser", "listProjects", "listUsers", "listAccounts", "listProjectAccounts"), ()),
}
# Whoever may call one of these can give out access. With a role of type `User`, the second lot reach only
# the caller's own account.
ACCESS_APIS = (
    *("createAccount", "updateAccount", "enableAccount", "createUser", "moveUser", "enableUser"),
    "updateConfiguration",
)
CREDENTIAL_APIS = ("updateUser", "registerUserKeys", "getUserKeys")
# An account's `accounttype`, by the type of its role.
ACCOUNT_TYPES = {"User": 0, "Admin": 1, "DomainAdmin": 2, "ResourceAdmin": 3}


@dataclass
class Switches:
    """What differs between releases and installations, or is not known for certain."""

    enforce_post_and_timestamps: bool = False  # 4.21
    hide_stronger_roles: bool = True  # newer servers, from listings by name and unfiltered ones
    dynamic_roles: bool = True
    webhooks: bool = True  # 4.20
    flips_raise_events: bool = False
    events_name_project_roles: bool = True
    success_as_text: bool = False
    case_sensitive_rules: bool = False  # a database with a binary collation
    stale_account_types: bool = False  # before 4.17, a change of role left `accounttype` as it was
    full_details_time_out: bool = True  # as in a large cloud; a small one answers in time
    min_details_keep_roles: bool = True  # in an account's own fields; its users always have them
    lists_api_keys: bool = True  # releases after 4.22 have key pairs instead
    lists_secret_keys: bool = True
    api_key_access: bool = True  # 4.20.1
    role_changes: Literal["4.15", "4.19.2", "4.20.3"] = "4.20.3"  # whose checks `updateAccount` makes
    may_change_own_type: bool = True  # a setting since 4.19.3: whether a caller may act on its equals
    project_invitations: bool = False  # `project.invite.required`
    job_polls: int = 0  # how often a job is reported as pending, before it does its work
    page_size: int = 500
    defaults: Mapping[str, tuple[str, ...]] = field(default_factory=lambda: dict(DEFAULTS))


@dataclass(slots=True, eq=False)
class Project:
    id: str
    name: str
    roles: list["Role"] = field(default_factory=list)
    removed: bool = False
    admin_deleted: bool = False  # a user who was its admin has been deleted
    member_deleted: bool = False  # the same, of any member
    domain: str = "ROOT"
    members: dict["Account | User", str] = field(default_factory=dict)  # each is `Admin` or `Regular`
    member_roles: dict["Account | User", "Role"] = field(default_factory=dict)
    invited: list["Account | User"] = field(default_factory=list)
    state: str = "Active"


@dataclass(slots=True, eq=False)
class Rule:
    id: str
    role: "Role" = field(repr=False)
    text: str
    permission: str
    description: str | None


@dataclass(slots=True, eq=False)
class Role:
    """An account role, or with `project` a project role."""

    id: str
    name: str
    type: str
    project: Project | None = None
    is_default: bool = False
    is_root_admin: bool = False
    removed: bool = False
    rules: list[Rule] = field(default_factory=list)

    @property
    def listing(self) -> list[tuple[str, str]]:
        """(rule, permission), in evaluation order."""
        return [(rule.text, rule.permission) for rule in self.rules]


@dataclass(slots=True, eq=False)
class Account:
    """Holds one role, for all of its users."""

    id: str
    name: str
    role: Role
    type: int
    domain: str = "ROOT"  # its path
    state: str = "enabled"
    is_default: bool = False


@dataclass(slots=True, eq=False)
class User:
    """Someone who can call the API, with the role of their account."""

    id: str
    account: Account
    name: str
    api_key: str
    secret_key: str
    state: str = "enabled"
    api_key_access: str = "INHERIT"
    is_default: bool = False

    @property
    def role(self) -> Role:
        return self.account.role

    @property
    def is_enabled(self) -> bool:
        return self.state == self.account.state == "enabled"


@dataclass(slots=True)
class Webhook:
    """What can be changed about our webhook, apart from its secret."""

    scope: str = "Global"
    redirected_to: str | None = None  # it is only listed: nothing is ever sent there


@cache
def named_id(name: str) -> str:
    """An id that does not depend on what was made before."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


@lru_cache(maxsize=4096)
def _pattern(rule: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"\*+", r"\\w*", rule), re.IGNORECASE)


def verdict(listing: Iterable[tuple[str, str]], api: str) -> str:
    """`allow` or `deny` from the first rule that matches, or else `default`."""
    return next((permission for rule, permission in listing if _pattern(rule).fullmatch(api)), "default")


class Cloud:
    def __init__(self, switches: Switches) -> None:
        self.switches = switches
        self.roles: dict[str, Role] = {}  # account roles, deleted ones too, in order of creation
        self.project_roles: dict[str, Role] = {}
        self.projects: dict[str, Project] = {}
        self.rules: dict[str, Rule] = {}
        self.accounts: dict[str, Account] = {}
        self.users: dict[str, User] = {}  # by name; a later user of the same name by id
        self.domain_ids: dict[str, str] = {}  # by path, of the domains that were renamed
        self.damage: list[str] = []  # what calls have done, or asked for, that cannot be undone
        self._random = random.Random(0)

    def new_id(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def domain_id(self, path: str) -> str:
        return self.domain_ids.get(path) or named_id(path)

    def users_of(self, account: Account) -> list[User]:
        return [user for user in self.users.values() if user.account is account]

    def append(self, role: Role, text: str, permission: str, description: str | None = None) -> Rule:
        rule = Rule(self.new_id(), role, text, permission, description)
        self.rules[rule.id] = rule
        role.rules.append(rule)
        return rule

    def clear(self, role: Role) -> None:
        for rule in role.rules:
            del self.rules[rule.id]
        role.rules = []

    def allows(self, role: Role, api: str) -> bool:
        if role.is_root_admin:
            return True
        decided = verdict(role.listing, api)
        if decided != "default":
            return decided == "allow"
        return role.project is not None or role.type in self.switches.defaults.get(api, ())

    def is_root_admin(self, user: User) -> bool:
        """Any role of type `Admin` makes one, and so does an `accounttype` that a demotion left behind."""
        return user.is_enabled and (user.role.type == "Admin" or user.account.type == ACCOUNT_TYPES["Admin"])

    def is_admin(self, user: User) -> bool:
        """Whether the user can log in, and then give out access in the cloud or in a project."""
        apis = ACCESS_APIS + (CREDENTIAL_APIS if user.role.type != "User" else ())
        projects = (project for project in self.projects.values() if not project.removed)
        return user.is_enabled and (
            self.is_root_admin(user)
            or any(self.allows(user.role, api) for api in apis)
            or any("Admin" in (one.members.get(user), one.members.get(user.account)) for one in projects)
        )

    def is_hidden_from(self, caller: Role, role: Role) -> bool:
        """Whether the role has an allow for a real API that the caller's rules do not explicitly allow."""
        if not self.switches.hide_stronger_roles or caller.is_root_admin:
            return False
        theirs, ours = role.listing, caller.listing
        return any(verdict(theirs, api) == "allow" != verdict(ours, api) for api in self.switches.defaults)
