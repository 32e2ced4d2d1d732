"""How the server fails, and which status a caller gets for each failure."""

import logging

from grpc import StatusCode

from alsolike.store.errors import DataLossError, FullError, StoreError, UnavailableError

logger = logging.getLogger("alsolike.server")

_STORE_CODES = {
    UnavailableError: StatusCode.UNAVAILABLE,
    FullError: StatusCode.RESOURCE_EXHAUSTED,
    DataLossError: StatusCode.DATA_LOSS,
}


class ServerError(Exception):
    """The server cannot start as asked. The message is one line."""


class RefusalError(Exception):
    """A call ends with this status."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def quoted(text: str) -> str:
    """A caller's text, short enough for a status message."""
    return repr(text[:100]) + ("..." if text[100:] else "")


def status_of(error: Exception) -> tuple[StatusCode, str]:
    """The text of an unexpected exception goes to the log alone."""
    if isinstance(error, RefusalError):
        return error.code, str(error)
    if isinstance(error, StoreError):
        return _STORE_CODES.get(type(error), StatusCode.FAILED_PRECONDITION), str(error)
    logger.error("a call failed unexpectedly", exc_info=error)
    return StatusCode.INTERNAL, "the server failed; its log has the details"
