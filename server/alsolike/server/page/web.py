"""The page's HTTP server: who may ask, and what they get."""

import asyncio
import base64
import ipaddress
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from socketserver import ThreadingTCPServer
from threading import Thread
from typing import Any
from urllib.parse import urlsplit

from grpc import StatusCode

from alsolike.server.addresses import Address, cannot_listen
from alsolike.server.config import ServerConfig
from alsolike.server.errors import RefusalError, ServerError, logger, status_of
from alsolike.server.page.answers import Answers, Failure
from alsolike.server.page.markup import refusal_page, view_page
from alsolike.server.page.place import Place
from alsolike.server.security import authorise

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_STATUSES = {
    StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    StatusCode.FAILED_PRECONDITION: HTTPStatus.NOT_FOUND,
    StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}


def _names_loopback(host: str) -> bool:
    """By its spelling alone: another site can make its own name resolve to 127.0.0.1."""
    try:
        name = urlsplit(f"//{host}").hostname
        return name == "localhost" or ipaddress.ip_address(name or "").is_loopback
    except ValueError:
        return False


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, address: Address, config: ServerConfig, answers: Answers) -> None:
        self.config, self.answers, self.loop = config, answers, asyncio.get_running_loop()
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        super().__init__(address, _Handler)

    def handle_error(self, *_: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # which is a browser that has left
            logger.exception("the page failed unexpectedly")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if not _names_loopback(self.headers.get("Host", "")):
            self._send(HTTPStatus.FORBIDDEN, refusal_page("open this page as localhost or 127.0.0.1"))
        elif path == "/style.css":
            self._send(HTTPStatus.OK, files(__package__).joinpath("style.css").read_bytes(), "text/css")
        elif not self._may_read():
            self._send(HTTPStatus.UNAUTHORIZED, refusal_page("give a read token as the password, with any user name"))
        elif path != "/":
            self._send(HTTPStatus.NOT_FOUND, refusal_page("there is no such page"))
        else:
            self._send(*self._view(query))

    def _may_read(self) -> bool:
        with suppress(RefusalError, ValueError):
            if self.server.config.read_tokens:
                login = base64.b64decode(self.headers.get("Authorization", "").partition(" ")[2]).decode()
                authorise(self.server.config, [("authorization", "Bearer " + login.partition(":")[2])], writes=False)
            return True
        return False

    def _view(self, query: str) -> tuple[HTTPStatus, bytes]:
        try:
            place = Place.parse(query)
            view = asyncio.run_coroutine_threadsafe(self.server.answers.view(place), self.server.loop).result()
        except Exception as error:
            code, message = status_of(error)
            return _STATUSES.get(code, HTTPStatus.INTERNAL_SERVER_ERROR), refusal_page(message)
        if isinstance(view.model, Failure):
            return _STATUSES.get(view.model.code, HTTPStatus.INTERNAL_SERVER_ERROR), view_page(view)
        return HTTPStatus.OK, view_page(view)

    def _send(self, status: HTTPStatus, body: bytes, kind: str = "text/html") -> None:
        self.send_response(status)
        headers = _HEADERS | {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        if status == HTTPStatus.UNAUTHORIZED:
            headers["WWW-Authenticate"] = 'Basic realm="alsolike"'
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """What people look at stays out of the log."""


@asynccontextmanager
async def serving_page(address: Address, config: ServerConfig, answers: Answers) -> AsyncIterator[None]:
    """Answer browsers on threads, which hand their questions to the running event loop."""
    if (config.tls_client_ca or config.write_tokens) and not config.read_tokens:
        raise ServerError(
            "--page would show every local user what this server guards; set ALSOLIKE_READ_TOKEN, which the page "
            "then asks for, or leave --page out"
        )
    bound = address.resolved()
    try:
        server = _Server(bound, config, answers)
    except OSError as error:
        raise cannot_listen(address, error) from None
    with server:
        Thread(target=server.serve_forever, name="page", daemon=True).start()
        logger.info("the page is at http://%s/", Address(bound.host, server.server_address[1]))
        try:
            yield
        finally:
            await asyncio.to_thread(server.shutdown)
