"""HTTP on loopback, reduced to a function from a request to a response."""

import json
import re
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from http.client import responses
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any, Self
from urllib.parse import parse_qsl

_REQUEST_LINE = re.compile(r"(?P<method>[A-Z]+) (?P<path>[^ ?]+)\??(?P<query>[^ ]*) HTTP/1\.[01]")
_LONGEST_LINE = 65536


@lru_cache(maxsize=4096)
def form_fields(text: str) -> tuple[tuple[str, str], ...]:
    """Of a query or a form. Each is looked at many times: to route it, by faults, and in the request log."""
    return tuple(parse_qsl(text, keep_blank_values=True))


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # still percent-encoded
    query_string: str
    headers: dict[str, str]  # lower-case names
    body: bytes

    @property
    def query(self) -> dict[str, str]:
        return dict(form_fields(self.query_string))

    def json(self) -> Any:
        return json.loads(self.body) if self.body else None


@dataclass(frozen=True)
class Response:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Self:
        body = json.dumps(value, check_circular=False).encode()
        return cls(status, body, {"Content-Type": "application/json", **(headers or {})})

    @classmethod
    def html(cls, status: int) -> Self:
        """What a proxy in front of the platform answers."""
        return cls(status, f"<html><h1>Error {status}</h1></html>".encode(), {"Content-Type": "text/html"})


class _Handler(StreamRequestHandler):
    """One connection. `http.server` would spend more on a request than most simulators do."""

    disable_nagle_algorithm = True
    server: "Server"

    def handle(self) -> None:
        self.server.open_sockets.add(self.connection)
        try:
            with suppress(ConnectionError, ssl.SSLError):
                while (request := self._read()) and (response := self.server.respond(request)):
                    self._write(response)
                    if request.headers.get("connection", "").lower() == "close":
                        break
        finally:
            self.server.open_sockets.discard(self.connection)

    def _read(self) -> Request | None:
        """None once the client has left, or has sent what is not HTTP."""
        start = _REQUEST_LINE.fullmatch(self._line())
        if not start:
            return None
        fields = (line.partition(":") for line in iter(self._line, ""))
        headers = {name.lower(): value.strip(" \t") for name, _, value in fields}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        return Request(start["method"], start["path"], start["query"], headers, body)

    def _line(self) -> str:
        return self.rfile.readline(_LONGEST_LINE).decode("latin-1").rstrip("\r\n")

    def _write(self, response: Response) -> None:
        headers = {**response.headers, "Content-Length": len(response.body)}
        fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        head = f"HTTP/1.1 {response.status} {responses.get(response.status, '')}\r\n{fields}\r\n"
        self.wfile.write(head.encode("latin-1") + response.body)


class Server(ThreadingTCPServer):
    """Serves `respond` on a free loopback port. A None from it drops the connection."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, respond: Callable[[Request], Response | None], tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        self.server_port = self.server_address[1]
        self.open_sockets: set[socket.socket] = set()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self._is_stopping = False
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self) -> None:
        """`serve_forever` would poll, and `stop` would have to wait for the next look."""
        while not self._is_stopping:
            self.handle_request()

    def stop(self) -> None:
        self._is_stopping = True
        if self._acceptor.is_alive():
            with socket.create_connection(("127.0.0.1", self.server_port)):  # wakes it
                self._acceptor.join()
        self.server_close()
        for connection in list(self.open_sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
