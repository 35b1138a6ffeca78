"""How the server checks a request's signature and expiry."""

import base64
import hmac
import string
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache

_UNRESERVED = frozenset((string.ascii_letters + string.digits + ".-_*").encode())
_FURTHEST_EXPIRY_SECONDS = 15 * 60


def signature(sent: Mapping[str, str], secret: str) -> str:
    pairs = (f"{name}={_encode(sent[name])}" for name in sorted(sent) if name.lower() != "signature")
    return base64.b64encode(hmac.digest(secret.encode(), "&".join(pairs).lower().encode(), "sha1")).decode()


@lru_cache(maxsize=1024)
def _encode(value: str) -> str:
    return "".join(chr(byte) if byte in _UNRESERVED else f"%{byte:02X}" for byte in value.encode())


def is_timely(parameters: Mapping[str, str], now: float, enforced: bool) -> bool:
    """`parameters` have lower-case names."""
    if parameters.get("signatureversion") != "3":
        return not enforced
    try:
        expires = datetime.strptime(parameters.get("expires", ""), "%Y-%m-%dT%H:%M:%S%z").timestamp()
    except ValueError:
        return False
    return now <= expires and not (enforced and expires > now + _FURTHEST_EXPIRY_SECONDS)
