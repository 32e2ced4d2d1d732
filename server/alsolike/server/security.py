"""TLS and bearer tokens."""

import hmac
import ssl
from collections.abc import Iterable
from pathlib import Path

import grpc
from grpc import StatusCode

from alsolike.server.config import ServerConfig
from alsolike.server.errors import RefusalError, ServerError


def _read(option: str, path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:  # the path is left out, since it may be the key itself, given by mistake
        raise ServerError(f"cannot read the {option} file: {error.strerror}; give the path of a PEM file") from None


def tls_credentials(config: ServerConfig) -> grpc.ServerCredentials | None:
    if not (config.tls_cert and config.tls_key):
        return None
    try:
        # gRPC would report bad files only as a failure to bind.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        key, certificate = _read("--tls-key", config.tls_key), _read("--tls-cert", config.tls_cert)
        authority = _read("--tls-client-ca", config.tls_client_ca) if config.tls_client_ca else None
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")
        if config.tls_client_ca:
            context.load_verify_locations(config.tls_client_ca)
    except ssl.SSLError:
        raise ServerError(
            "the --tls files are not PEM certificates and the unencrypted key that matches them"
        ) from None
    return grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=authority is not None)


def _among(token: bytes, tokens: Iterable[str]) -> bool:
    return any(hmac.compare_digest(token, known.encode()) for known in tokens)


def authorise(config: ServerConfig, metadata: Iterable[tuple[str, str | bytes]], writes: bool) -> None:
    header = next((str(value) for name, value in metadata if name == "authorization"), "")
    scheme, _, given = header.partition(" ")
    token = given.strip().encode(errors="replace") if scheme.lower() == "bearer" else b""
    if _among(token, config.write_tokens if writes else config.read_tokens):
        return
    if _among(token, config.read_tokens if writes else config.write_tokens):
        raise RefusalError(StatusCode.PERMISSION_DENIED, f"this call needs a {'write' if writes else 'read'} token")
    raise RefusalError(
        StatusCode.UNAUTHENTICATED, "this call needs a valid token, sent as `authorization: Bearer TOKEN`"
    )
