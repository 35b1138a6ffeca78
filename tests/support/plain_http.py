"""HTTP to the simulators with a small `Client.send`. httpx's own takes a fifth of a test of the engine.

The request is still the one that the adapter and httpx built, and still goes over a socket. Most of the
adapters' own tests, the stack's and `make chaos` use httpx's own transport.
"""

import socket
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import httpx


def _exchange(connection, replies, request):
    """A simulator's reply always has a `Content-Length`."""
    fields = b"".join(b"%s: %s\r\n" % field for field in request.headers.raw)
    line = b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)
    connection.sendall(b"%s\r\n%s\r\n%s" % (line, fields, request.content))
    if not (status := replies.readline()):
        raise httpx.RemoteProtocolError("the server closed the connection")
    headers = [field[:-2].split(b": ", 1) for field in iter(replies.readline, b"\r\n")]
    body = httpx.ByteStream(replies.read(int(dict(headers)[b"Content-Length"])))
    return httpx.Response(int(status.split()[1]), headers=headers, stream=body, request=request)


@contextmanager
def plain_http():
    idle, opened = defaultdict(list), ExitStack()

    def connect(address):
        try:
            return idle[address].pop()
        except IndexError:
            connection = opened.enter_context(socket.create_connection(address))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            return connection, opened.enter_context(connection.makefile("rb"))

    def send(client, request, *, stream, **_):
        assert stream, "the product reads every reply as a stream"
        address = request.url.host, request.url.port
        try:
            connection = connect(address)
            response = _exchange(*connection, request)
        except OSError as error:
            raise httpx.ConnectError(str(error)) from error
        idle[address].append(connection)
        return response

    with opened, patch.object(httpx.Client, "send", send):
        yield
