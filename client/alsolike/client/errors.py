"""The one error that the clients raise."""

import re

import grpc

# How gRPC words the failures that happen before any server has answered.
_UNRESOLVED = re.compile(r"errors resolving|DNS resolution failed")
_UNREACHABLE = re.compile(r"failed to connect to all addresses|connections to all backends failing")


class AlsolikeError(Exception):
    """A call failed. `code` is its gRPC status code, and the text is one line that says why."""

    def __init__(self, code: grpc.StatusCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = " ".join(message.splitlines())

    def __str__(self) -> str:
        return self.message


def invalid(message: str) -> AlsolikeError:
    """An argument that is refused before anything is sent."""
    return AlsolikeError(grpc.StatusCode.INVALID_ARGUMENT, message)


def from_status(number: int, message: str) -> AlsolikeError:
    code = next((code for code in grpc.StatusCode if code.value[0] == number), grpc.StatusCode.UNKNOWN)
    return AlsolikeError(code, message)


def from_rpc(error: grpc.RpcError, address: str, timeout: float | None) -> AlsolikeError:
    """The server's own words where it answered; otherwise what went wrong on the way to it."""
    code, message = error.code(), error.details() or error.code().name
    if code is grpc.StatusCode.DEADLINE_EXCEEDED:
        message = f"no answer from {address} within {timeout} s; check the server, or allow a longer timeout"
    elif code is grpc.StatusCode.UNAVAILABLE and _UNRESOLVED.search(message):
        message = f"cannot find the host of {address}; check the address"
    elif code is grpc.StatusCode.UNAVAILABLE and _UNREACHABLE.search(message):
        cause = message.rpartition("last error: ")[2].split(": ", 2)[-1]
        message = f"cannot connect to {address} ({cause}); check that `alsolike serve` runs there, and the TLS settings"
    return AlsolikeError(code, message)
