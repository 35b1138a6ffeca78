"""Keeps a person in charge of the account: one who can assign roles, and so give back any other access.

A plan judges one target from its own read. Each write is judged again from a new read, so two targets cannot
each count on the administrator that the other removes. Harness's own check counts our service account.
"""

from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from typing import NamedTuple

from grantkeeper.model.errors import EntryRefused
from grantkeeper.model.findings import Finding, Severity
from grantkeeper.platforms.harness.bindings import Binding, PrincipalType
from grantkeeper.platforms.harness.client import Client, RequestRefused
from grantkeeper.platforms.harness.directory import Directory
from grantkeeper.platforms.harness.holdings import RoleHolding

ASSIGNS_ROLES = "core_user_manage"

_WAY_OUT = "make someone else an account admin first"
_MESSAGE = (
    f"the change would leave no person who can assign roles in the account, so it is not made; {_WAY_OUT}"
)
LAST_ADMIN = Finding("last_admin", _MESSAGE, Severity.DRIFT)
STAYS_AS_LAST = f"it is for the last person who can assign roles; {_WAY_OUT}"


class Administrator(NamedTuple):
    """A person who can assign roles in the account, and the assignment through which they can."""

    binding: Binding
    user: str | None  # their id; None for the members of a group that we cannot read

    def is_through(self, type: str, identifier: str) -> bool:
        return (self.binding.type, self.binding.identifier) == (type, identifier)


def administrators(directory: Directory, holdings: Iterable[RoleHolding] | None = None) -> set[Administrator]:
    """Those that these assignments of the account make; by default, all that there are."""
    if holdings is None:
        holdings = directory.account_holdings
    return {
        Administrator(one.binding, user)
        for one in holdings
        if _assigns_roles(one, directory)
        for user in _users(one.binding, directory)
    }


def ends_all(present: Set[Administrator], ends: Callable[[Administrator], bool]) -> bool:
    """Whether a change ends some administrator's access, and leaves none that we know of."""
    return any(map(ends, present)) and all(ends(one) for one in present if one.user)


def keep_an_administrator(
    present: Set[Administrator], key: str, ends: Callable[[Administrator], bool]
) -> None:
    """Refuses the write of `key` if it would end them all."""
    if ends_all(present, ends):
        raise EntryRefused(key, LAST_ADMIN.code, LAST_ADMIN.message)


def administrators_now(client: Client) -> set[Administrator]:
    return administrators(Directory(client, {}))


def if_all_known(present: set[Administrator]) -> set[Administrator]:
    """For assignments, which a credential that cannot read groups must still be able to repair."""
    return present if all(one.user for one in present) else set()


def _assigns_roles(holding: RoleHolding, directory: Directory) -> bool:
    binding = holding.binding
    if holding.disabled or binding.type == PrincipalType.SERVICE_ACCOUNT:
        return False
    has_it = binding.role == "_account_admin" or ASSIGNS_ROLES in (holding.permissions or ())
    return has_it and directory.resource_groups.surely_covers(binding, ASSIGNS_ROLES)


def _users(binding: Binding, directory: Directory) -> Iterable[str | None]:
    if binding.type == PrincipalType.USER:
        return [binding.identifier]
    with suppress(RequestRefused):
        if group := directory.group((), binding.identifier):
            return list(group.get("users") or ())
    return [None]
