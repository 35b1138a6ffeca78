"""The one way to a platform, and the only module that imports httpx."""

import copy
import json
import logging
import ssl
import time
from calendar import timegm
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache
from io import BytesIO
from typing import Any, TypeVar

import httpx
import tenacity
from pydantic_core import from_json

from grantkeeper.model.errors import PlatformError, Throttled, Unavailable, UntrustedCertificate
from grantkeeper.model.settings import USUAL_TIMEOUT_SECONDS, is_loopback, origin
from grantkeeper.platforms.budget import Budget

T = TypeVar("T")

CONNECT_SECONDS = 15.0  # the longest wait for the connection, and again for sending
PATIENCE_SECONDS = 45.0  # the most that one read spends on replies that never come
MAX_REPLY_BYTES = 64 * 1024 * 1024
ATTEMPTS = 3
LONGEST_WAIT_SECONDS = 5.0
_BACKOFF = tenacity.wait_exponential(0.2) + tenacity.wait_random(0, 0.1)
# By OpenSSL's verify code: expired, and issued for another name or address. No CA bundle mends these.
_CERTIFICATE_ADVICE = {
    10: "renew it",
    **dict.fromkeys((62, 64), "put a host name that it was issued for in `url`"),
}

# httpx logs each URL, and some are signed.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("httpcore").setLevel(logging.WARNING)


class TimedOut(Unavailable):
    """The platform took the request and did not answer in time. Asking for less may help."""


def longest_request(timeout: float) -> float:
    """The seconds after which a request has ended, one way or another."""
    return 2 * min(timeout, CONNECT_SECONDS) + timeout


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]  # in any letter case
    body: bytes

    def json(self) -> Any:
        """The first parser needs far less memory. The second also takes odd encodings and characters."""
        with suppress(ValueError):
            return from_json(self.body)
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            message = (
                f"the reply (HTTP {self.status}) is not whole JSON; check `url` and any proxy on the way"
            )
            raise Unavailable(message, "unexpected_reply") from None


class Http:
    """Sends to one origin only, follows no redirect, and puts no URL in an error."""

    def __init__(
        self, url: str, budget: Budget, ca_pem: str | None = None, timeout: float = USUAL_TIMEOUT_SECONDS
    ) -> None:
        """`timeout` is how many seconds a reply may take."""
        self.budget = budget
        self._url = url
        self._origin = origin(url)
        self._ca_pem = ca_pem
        self._timeout = timeout

    def at(self, url: str) -> "Http":
        """For another API of the same server. Its requests too go to this one's origin only."""
        other = copy.copy(self)
        other._url = url
        return other

    def read(self, attempt: Callable[[], T]) -> T:
        """Runs `attempt`, which sends a request and interprets the reply, again after a passing failure."""
        return self._retrying(Unavailable, attempt)

    def write(self, attempt: Callable[[], T]) -> T:
        """Like `read`, but tries again only when the platform said that it did nothing."""
        return self._retrying(Throttled, attempt)

    def send(
        self,
        method: str,
        path: str = "",
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        form: Mapping[str, str] | None = None,
        content: bytes | None = None,
    ) -> Reply:
        """One request to `url` plus `path`, which is already percent-encoded.

        Raises for a redirect, 429, 502, 503 and 504. Every other status is the caller's to judge.
        """
        url = self._url + path
        if _origin_of(url) != self._origin:
            raise PlatformError("wrong_origin", f"refused to send a request anywhere but {self._origin}")
        client = _client(self._origin, self._ca_pem)
        self.budget.spend()
        deadline = time.monotonic() + self._timeout
        waits = httpx.Timeout(min(self._timeout, CONNECT_SECONDS), read=self._timeout)
        try:
            with client.stream(
                method,
                _parsed(url, query=str(httpx.QueryParams(params)).encode()) if params else _parsed(url),
                headers=headers,
                json=json,
                data=form,
                content=content,
                timeout=waits,
            ) as response:
                reply = Reply(response.status_code, response.headers, self._body(response, deadline))
        except httpx.ReadTimeout:
            raise self._timed_out() from None
        except httpx.HTTPError as error:
            raise self._transport_error(error) from None
        return self._checked(reply)

    def _body(self, response: httpx.Response, deadline: float) -> bytes:
        body = BytesIO()  # it gives up its bytes without a copy
        for chunk in response.iter_raw():  # never expanded, so that the cap bounds memory too
            body.write(chunk)
            if body.tell() > MAX_REPLY_BYTES:
                raise PlatformError(
                    "reply_too_large", f"the reply is over {MAX_REPLY_BYTES >> 20} MB; check `url`"
                )
            if time.monotonic() > deadline:
                raise self._timed_out()
        return body.getvalue()

    def _timed_out(self) -> TimedOut:
        advice = "if it is only slow, raise `request_timeout`"
        return TimedOut(f"{self._origin} took over {self._timeout:.0f} s to reply; {advice}")

    def _checked(self, reply: Reply) -> Reply:
        if reply.status == 429:
            message = "the platform is rate-limiting us; lower `requests_per_minute` if this lasts"
            raise Throttled(message, self._retry_after(reply.headers.get("retry-after")), reply.body)
        if reply.status in (502, 503, 504):
            failure = TimedOut if reply.status == 504 else Unavailable
            raise failure(f"{self._origin} answered HTTP {reply.status}")
        if 300 <= reply.status < 400:
            raise PlatformError(
                "redirected", f"{self._origin} redirects us; set `url` to the API's own address"
            )
        if reply.headers.get("content-encoding", "").lower() not in ("", "identity"):
            message = (
                f"{self._origin} compressed its reply though we asked it not to; "
                "make any proxy on the way honour `Accept-Encoding: identity`"
            )
            raise Unavailable(message, "unexpected_reply")
        return reply

    def _retry_after(self, header: str | None) -> float | None:
        if not header:
            return None
        try:
            if header.strip().isdecimal():
                return min(float(header), 3600)
            moment = timegm(parsedate_to_datetime(header).utctimetuple())  # UTC, if it names no zone
            return min(max(moment - self.budget.clock.now(), 0), 3600)
        except (ValueError, OverflowError):
            return None

    def _transport_error(self, error: httpx.HTTPError) -> PlatformError:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            advice = _CERTIFICATE_ADVICE.get(cause.verify_code, "for a private CA, set `ca_bundle`")
            return UntrustedCertificate(
                f"the certificate of {self._origin} is not trusted ({cause.verify_message}); {advice}",
                needs_ca=cause.verify_code not in _CERTIFICATE_ADVICE,
            )
        code = (
            "unreachable" if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) else "unavailable"
        )
        return Unavailable(
            f"no reply from {self._origin} ({type(error).__name__}); check `url` and the route", code
        )

    def _retrying(self, passing: type[Unavailable], attempt: Callable[[], T]) -> T:
        def wait(state: tenacity.RetryCallState) -> float:
            error = state.outcome.exception() if state.outcome else None
            return getattr(error, "retry_after", None) or _BACKOFF(state)

        def stop(state: tenacity.RetryCallState) -> bool:
            timed_out = state.outcome is not None and isinstance(state.outcome.exception(), TimedOut)
            if timed_out and (state.attempt_number + 1) * self._timeout > PATIENCE_SECONDS:
                return True
            return state.attempt_number >= ATTEMPTS or state.upcoming_sleep > LONGEST_WAIT_SECONDS

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(passing),
            wait=wait,
            stop=stop,
            sleep=self.budget.clock.sleep,
            reraise=True,
        )(attempt)


def _trusting(ca_pem: str) -> ssl.SSLContext:
    """Trusts the bundle's certificates, root or not, in the same way on every Python version.

    From 3.13 the default also demands extensions that many private CAs leave out. The name, the dates and
    each signature of the chain are checked all the same.
    """
    context = ssl.create_default_context(cadata=ca_pem)
    context.verify_flags = (context.verify_flags & ~ssl.VERIFY_X509_STRICT) | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


_parsed = lru_cache(maxsize=256)(httpx.URL)
_origin_of = lru_cache(maxsize=256)(origin)


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Keeps none: a session belongs to its adapter, not to the shared client."""


class _SharedClient(httpx.Client):
    cookies: Any = _NoCookies()


@lru_cache(maxsize=32)
def _client(origin: str, ca_pem: str | None) -> httpx.Client:
    """Kept while the process is warm, with its open connections."""
    if origin.startswith("http:"):
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # never used, and so loads no certificates
    else:
        verify = _trusting(ca_pem) if ca_pem else httpx.create_ssl_context()
    return _SharedClient(
        verify=verify,
        trust_env=not is_loopback(origin),
        headers={"User-Agent": "grantkeeper", "Accept-Encoding": "identity"},
    )
