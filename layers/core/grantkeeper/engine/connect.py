"""Opens a platform with the stored credential, without ever getting an account locked."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from grantkeeper.engine.catalog.contents import Catalog
from grantkeeper.engine.context import Context
from grantkeeper.engine.lease import LeaseKeeper
from grantkeeper.engine.ports import StoredCredential
from grantkeeper.engine.state import PlatformState
from grantkeeper.hooks.hint import Hint
from grantkeeper.model.contract import Reader, Writer
from grantkeeper.model.errors import AwsFailed, LoginRefused, PlatformError, Throttled, adapter_errors
from grantkeeper.model.settings import Credential, origin
from grantkeeper.model.text import format_time
from grantkeeper.platforms.budget import Budget, Clock
from grantkeeper.platforms.http import Http
from grantkeeper.platforms.platform import Link

REFUSED_LOGIN_SECONDS = 15 * 60
THROTTLED_SECONDS = 20
# The codes of a stored credential that cannot be used.
CREDENTIAL_CODES = ("no_credential", "invalid_credential", "credential_for_other_origin")


class CredentialChanged(Throttled):
    """A login was refused with a cached credential that has since been replaced, so the pass is repeated."""


class _LeasedBudget(Budget):
    """A request budget that also makes sure, after any wait, that the lease outlasts the request."""

    def __init__(self, per_minute: int | None, clock: Clock, paid_until: float, keeper: LeaseKeeper) -> None:
        super().__init__(per_minute, clock, paid_until)
        self._keeper = keeper

    def spend(self) -> None:
        super().spend()
        self._keeper.cover_request()


@contextmanager
def open_platform(
    context: Context, catalog: Catalog, *, insist: bool, fresh: bool
) -> Iterator[tuple[Reader, Writer]]:
    """`insist` tries a refused login again, for an operator. `fresh` uses no cached credential."""
    ports, state, warm = context.ports, context.state, context.cache.session
    now, settings = ports.clock.now(), catalog.settings
    if now < state.not_before:
        raise Throttled(f"the platform asked us to wait until {format_time(state.not_before)}")
    fresh = fresh or insist or "read" in state.problems
    stored = ports.secrets.credential(catalog.connection, fresh=fresh)
    # Another process has used a newer one.
    if stored and not fresh and state.credential not in (None, stored.version):
        stored, fresh = ports.secrets.credential(catalog.connection, fresh=True), True
    if stored is None:
        raise PlatformError(
            "no_credential", f"no credential is stored; run `grantkeeper login {catalog.connection}`"
        )
    credential, state.credential = _bound_credential(catalog, stored), stored.version
    if stored.version == state.refused_credential and now < state.refused_until and not insist:
        raise LoginRefused(
            f"the login was refused, and is not tried again before {format_time(state.refused_until)}; "
            f"store a new credential with `grantkeeper login {catalog.connection}`"
        )
    if warm.get("for") != (owner := (stored.version, settings.url)):
        warm.update({"for": owner, "values": {}})
    context.keeper.request_timeout = settings.request_timeout
    budget = _LeasedBudget(settings.requests_per_minute, ports.clock, state.paid_until, context.keeper)
    link = Link(
        settings,
        credential,
        Http(settings.url, budget, catalog.ca_pem, settings.request_timeout),
        ports.clock,
        warm["values"],
        state.notes,
        catalog.connection,
    )
    try:
        with catalog.platform.connect(link) as opened:
            yield opened
        state.refused_credential, state.refused_until = None, 0
    except LoginRefused:
        latest = stored if fresh else ports.secrets.credential(catalog.connection, fresh=True)
        if latest and latest.version != stored.version:
            raise CredentialChanged("the credential has just been replaced") from None
        state.refused_credential = stored.version
        state.refused_until = ports.clock.now() + REFUSED_LOGIN_SECONDS
        raise
    except Throttled as error:
        state.not_before = ports.clock.now() + (error.retry_after or THROTTLED_SECONDS)
        raise
    except AwsFailed as carrier:  # the worker sees it as any other failure of a port
        raise carrier.error from carrier.error.__cause__
    finally:
        state.paid_until = budget.paid_until


def read_feed(reader: Reader, state: PlatformState) -> list[Hint]:
    """What the audit feed has gained. Our place in it moves only if the whole poll works."""
    cursor = copy.deepcopy(state.feed)
    with adapter_errors():
        hints = list(reader.poll(cursor))
    state.feed = cursor
    return hints


def forget_platform(state: PlatformState) -> None:
    """Called when the connection comes to point at another server."""
    state.feed, state.notes = {}, {}


def _bound_credential(catalog: Catalog, stored: StoredCredential) -> Credential:
    settings, login = catalog.settings, f"run `grantkeeper login {catalog.connection}`"
    if (stored.origin, stored.platform) != (origin(settings.url), settings.platform):
        raise PlatformError(
            "credential_for_other_origin",
            f"the credential was entered for {stored.platform} at {stored.origin}, and is sent nowhere else; "
            f"correct `url`, or {login}",
        )
    try:
        return catalog.platform.credential.model_validate(dict(stored.fields))
    except ValidationError:
        raise PlatformError(
            "invalid_credential", f"the stored credential has the wrong fields; {login}"
        ) from None
