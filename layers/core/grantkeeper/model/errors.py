"""The errors that adapters raise. A message gives the cause and the fix, and never contains a secret."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import PurePath

from grantkeeper.model.findings import Finding

_log = logging.getLogger(__name__)
_JSON_VALUE = (dict, list, str, int, float, type(None))


class PlatformError(Exception):
    """A failed request to a platform.

    During a read, the targets not yet read become unreadable. After a write, its target is read again.
    """

    def __init__(self, code: str, message: str, *, entries: tuple[str, ...] = ()) -> None:
        """`entries` are the labels of the entries that the message names."""
        super().__init__(message)
        self.code, self.entries = code, entries

    @property
    def finding(self) -> Finding:
        return Finding(self.code, str(self), entries=self.entries)


class Unavailable(PlatformError):
    """A transient failure. If the request was a write, it may or may not have taken effect."""

    def __init__(self, message: str, code: str = "unavailable", *, entries: tuple[str, ...] = ()) -> None:
        super().__init__(code, message, entries=entries)


class Throttled(Unavailable):
    """A rate limit was hit. The request was not carried out, and the next one must wait."""

    def __init__(self, message: str, retry_after: float | None = None, body: bytes = b"") -> None:
        super().__init__(message, "throttled")
        self.retry_after = retry_after
        self.body = body  # some platforms state the wait there


class UntrustedCertificate(PlatformError):
    """The server's certificate did not verify. `needs_ca` says that a `ca_bundle` could mend that."""

    def __init__(self, message: str, *, needs_ca: bool) -> None:
        super().__init__("tls_untrusted", message)
        self.needs_ca = needs_ca


class LoginRefused(PlatformError):
    """The platform refused the credential. The connection stops, since retries could lock the account."""

    def __init__(self, message: str) -> None:
        super().__init__("login_refused", message)


class SessionExpired(PlatformError):
    """The session has ended. The request was not carried out, and a new login may help."""

    def __init__(self, message: str = "the platform ended our session") -> None:
        super().__init__("session_expired", message)


class EntryRefused(PlatformError):
    """The platform will not take this entry's change. The target's other changes are planned without it."""

    def __init__(self, key: str, code: str, message: str) -> None:
        super().__init__(code, message)
        self.key = key


class NotResolved(PlatformError):
    """A name that matches no object, or more than one."""


class InternalError(PlatformError):
    """A bug in Grantkeeper or in a plugin. It fails the target that it arose on, and no other."""

    def __init__(self, error: Exception) -> None:
        message = (
            f"Grantkeeper's own code failed ({_located(error)}); the platform is not at fault, "
            "so please report it, with the function's log"
        )
        super().__init__("internal_error", message)


class AwsFailed(Exception):
    """Carries a failure of AWS out through a platform's code, which is not to be blamed for it."""

    def __init__(self, error: Exception) -> None:
        super().__init__(type(error).__name__)
        self.error = error


@contextmanager
def aws_errors() -> Iterator[None]:
    """For AWS calls within `own_errors` or `adapter_errors`, as in a callback. A failure ends the pass."""
    try:
        yield
    except Exception as error:
        raise AwsFailed(error) from None


class own_errors(AbstractContextManager[object]):
    """For a kind's code that makes no request: anything that it raises is a bug.

    It is a class, like `contextlib.suppress`, since a sweep enters it for every target.
    """

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, PlatformError | AwsFailed):
            log_frames("A kind's code failed", error)
            raise InternalError(error) from error


class adapter_errors(own_errors):
    """As `own_errors`, but a reply of an unexpected shape is a failed request, so adapters can just index."""

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception) and _comes_from_a_reply(error):
            log_frames("A reply could not be used", error)
            message = (
                f"the platform's reply has an unexpected shape ({_located(error)}); check `url` and the "
                "platform's version, and if both are right, report it as a bug in Grantkeeper"
            )
            raise PlatformError("unexpected_reply", message) from error
        super().__exit__(_type, error, _traceback)


def _comes_from_a_reply(error: Exception) -> bool:
    if isinstance(error, AttributeError):  # unless the attribute is missing from an object of ours
        return bool(error.name) and isinstance(error.obj, _JSON_VALUE)
    return isinstance(error, LookupError | TypeError | ValueError)


def log_frames(what: str, error: BaseException, log: logging.Logger = _log) -> None:
    """Logs where it happened, but not the error's text, which could quote a platform's reply or a secret."""
    log.error(
        "%s, with %s\n%s", what, type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )


def _located(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {PurePath(frame.filename).name}:{frame.lineno}"
