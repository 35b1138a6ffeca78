"""Writes SOAP requests and reads their replies."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from html import escape
from io import BytesIO
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from grantkeeper.model.errors import PlatformError, SessionExpired, Unavailable
from grantkeeper.platforms.http import Reply

VIM = "{urn:vim25}"
_RESULT = f"{VIM}returnval"
XSI_TYPE = "{http://www.w3.org/2001/XMLSchema-instance}type"
SOAP = "http://schemas.xmlsoap.org/soap/envelope/"


class Fault(PlatformError):
    """vCenter understood the request and said no."""

    def __init__(self, method: str, kind: str, detail: Element, reason: str) -> None:
        if kind == "NoPermission":
            privilege = detail.findtext(f"{VIM}privilegeId") or "a privilege"
            message = f"our account lacks {privilege} for {method}; give it `Admin` on the root, propagating"
            super().__init__("missing_privilege", message)
        else:
            super().__init__("platform_refused", f"vCenter refused {method}: {kind} {reason[:200]}".rstrip())
        self.kind = kind
        self.detail = detail


def tag(name: str, value: str | int | bool) -> str:
    return f"<{name}>{str(value).lower() if isinstance(value, bool) else escape(str(value))}</{name}>"


def tags(name: str, values: Iterable[str]) -> str:
    return "".join(tag(name, value) for value in values)


def ref_tag(name: str, ref: str) -> str:
    kind, _, identifier = ref.partition(":")
    return f'<{name} type="{escape(kind)}">{escape(identifier)}</{name}>'


def envelope(method: str, this: str, arguments: str) -> bytes:
    return (
        f'<soapenv:Envelope xmlns:soapenv="{SOAP}" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">'
        f'<soapenv:Body><{method} xmlns="urn:vim25">{ref_tag("_this", this)}{arguments}</{method}>'
        "</soapenv:Body></soapenv:Envelope>"
    ).encode()


def child(element: Element, name: str) -> Element:
    found = element.find(VIM + name)
    if found is None:
        raise PlatformError(
            "unexpected_reply", f"vCenter's reply lacks `{name}`; check `url` and `api_version`"
        )
    return found


def text(element: Element, name: str) -> str:
    return child(element, name).text or ""


def flag(element: Element, name: str) -> bool:
    return text(element, name) in ("true", "1")


def ref_of(element: Element) -> str:
    return f"{element.attrib['type']}:{element.text}"


def type_of(element: Element) -> str:
    """The `xsi:type`, or else the element's name, which for a fault ends in `Fault`."""
    name = element.get(XSI_TYPE) or element.tag.rpartition("}")[2].removesuffix("Fault")
    return name.rpartition(":")[2]


def fault(method: str, detail: Element, reason: str = "") -> PlatformError:
    kind = type_of(detail)
    return SessionExpired() if kind == "NotAuthenticated" else Fault(method, kind, detail, reason)


def results(method: str, reply: Reply, convert: Callable[[Element], Any] | None = None) -> list[Any]:
    """The `returnval`s. A fault comes as HTTP 500, so the status alone is no reason to try again.

    `convert` replaces each as it is parsed, since a long list's tree takes several times its text's memory.
    """
    converted: dict[Element, Any] = {}

    def on_result(element: Element) -> None:
        if convert:
            converted[element] = convert(element)
            element.clear()

    body = parse(reply.body, on_result).find(f"{{{SOAP}}}Body")
    if body is not None:
        if (failure := body.find(f"{{{SOAP}}}Fault")) is not None:
            detail = failure.find("detail/*")
            # What a server says about a login could quote the password.
            reason = "" if method == "Login" else failure.findtext("faultstring", "")
            raise fault(method, failure if detail is None else detail, reason)
        if reply.status == 200 and (response := body.find(f"{VIM}{method}Response")) is not None:
            return [converted.get(element, element) for element in response.findall(_RESULT)]
    message = f"the reply (HTTP {reply.status}) is not vCenter's SOAP; check `url` and any proxy on the way"
    raise Unavailable(message, "unexpected_reply")


class _EndOfProlog(Exception):
    """Stops the check for a DOCTYPE at the first element."""


def parse(document: bytes, on_result: Callable[[Element], object] = lambda result: None) -> Element:
    """An empty element for what is not XML, or has a DOCTYPE, through which entities could expand."""

    def refuse(*_: object) -> None:
        raise expat.ExpatError

    def stop(*_: object) -> None:
        raise _EndOfProlog

    prolog = expat.ParserCreate()
    prolog.StartDoctypeDeclHandler = refuse
    prolog.StartElementHandler = stop
    try:
        with suppress(_EndOfProlog):
            prolog.Parse(document, True)
        for _, element in ElementTree.iterparse(BytesIO(document)):
            if element.tag == _RESULT:
                on_result(element)
    except (expat.ExpatError, ElementTree.ParseError):
        return Element("")
    root: Element = element  # it ends last
    return root
