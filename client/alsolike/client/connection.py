"""How a client reaches its server: address, TLS, token, retries and balancing."""

import ipaddress
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc

from alsolike.client.errors import invalid

SERVICE = "alsolike.v1.RecommenderService"

_MIB = 2**20
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [
        {
            "name": [{"service": SERVICE}],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.05s",
                "maxBackoff": "0.5s",
                "backoffMultiplier": 2.5,
                "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],  # a server cancels calls as its port closes
            },
        },
        # If only its answer was lost, a second deletion would erase the feedback recorded since the first.
        {"name": [{"service": SERVICE, "method": "DeleteUser"}]},
    ],
    # Retries pause while most calls fail, so that they do not multiply the load on a struggling server.
    "retryThrottling": {"maxTokens": 200, "tokenRatio": 0.5},
}
_CHANNEL_OPTIONS = {
    "grpc.service_config": json.dumps(_SERVICE_CONFIG),
    "grpc.service_config_disable_resolution": 1,
    # A request larger than this buffer is never retried, and the default is a sixteenth of the largest request.
    "grpc.per_rpc_retry_buffer_size": 5 * _MIB,
    "grpc.max_receive_message_length": 64 * _MIB,
    # gRPC's defaults wait up to two minutes for a restarted server, and 30 s for a changed DNS record.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 500,
    "grpc.dns_min_time_between_resolutions_ms": 1000,
    # Drops the connection to a replica that vanished without closing it.
    "grpc.keepalive_time_ms": 60_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.use_local_subchannel_pool": 1,
}

Channel = TypeVar("Channel")


@dataclass(frozen=True)
class Tls:
    """PEM files for TLS.

    `ca` holds the authority that signed the server's certificate, if it is not a public one. `cert` and `key` are the
    client's own, for mutual TLS. `server_name` is the name in the server's certificate, if the address has another.
    """

    ca: str | os.PathLike[str] | None = None
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None
    server_name: str | None = None


class Connection:
    """The settings that both clients share."""

    def __init__(
        self,
        address: str = "127.0.0.1:50051",
        *,
        dataset: str = "default",
        token: str | None = None,
        tls: Tls | bool | None = None,
        timeout: float = 10.0,
    ) -> None:
        """Nothing is sent until the first call.

        Calls are spread over every address that the host name has. `dataset` and `timeout` (in seconds, retries
        included) apply to each call that does not give its own. A token goes to another machine unencrypted only if
        `tls` is False.
        """
        if not address.startswith("unix:") and not re.fullmatch(r"(\w+:///|ipv[46]:)?[^\s/@]+:\d{1,5}", address):
            raise invalid("the server's address must be HOST:PORT, such as 127.0.0.1:50051")
        local = _is_local(address)
        if token and tls is None and not local:
            raise invalid(
                f"the token would reach {address} unencrypted; turn TLS on (tls=True, --tls), "
                "or off explicitly on a network that you trust (tls=False, --no-tls)"
            )
        self.address = address
        self.dataset = dataset
        self.timeout = timeout
        self._metadata = _authorization(token) if token else None
        self._options = {**_CHANNEL_OPTIONS, "grpc.enable_http_proxy": int(not local)}
        tls = Tls() if tls is True else tls
        self._credentials = _credentials(tls) if tls else None
        if tls and tls.server_name:
            self._options["grpc.default_authority"] = tls.server_name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.address!r}, dataset={self.dataset!r})"

    def _open(self, plain: Callable[..., Channel], secure: Callable[..., Channel]) -> Channel:
        options: list[tuple[str, Any]] = list(self._options.items())
        if self._credentials is None:
            return plain(self.address, options)
        return secure(self.address, self._credentials, options)


def _is_local(address: str) -> bool:
    host = address.rpartition(":")[0].rpartition("/")[2].strip("[]")
    try:
        return address.startswith("unix:") or host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _authorization(token: str) -> tuple[tuple[str, str]]:
    # gRPC's own complaint about a header would quote it.
    if not re.fullmatch(r"[ -~]+", token.strip()):
        raise invalid("the token must be printable ASCII on one line")
    return (("authorization", f"Bearer {token.strip()}"),)


def _credentials(tls: Tls) -> grpc.ChannelCredentials:
    if (tls.cert is None) != (tls.key is None):
        raise invalid("mutual TLS needs both the client's certificate and its key")
    return grpc.ssl_channel_credentials(
        _read_pem(tls.ca, "authority"), _read_pem(tls.key, "key"), _read_pem(tls.cert, "certificate")
    )


def _read_pem(path: str | os.PathLike[str] | None, role: str) -> bytes | None:
    """Errors name the file by its role: what was given as a path may be the key itself."""
    if path is None:
        return None
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise invalid(f"cannot read the TLS {role} file ({error.strerror}); give the path of a PEM file") from None
    if b"-----BEGIN " not in content:
        raise invalid(f"the TLS {role} file is not in PEM format")
    return content
