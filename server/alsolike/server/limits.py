"""The limits that the contract states, and the checks that hold requests to them."""

from collections.abc import Sized
from typing import TypeVar

from google.protobuf.message import DecodeError, Message
from grpc import StatusCode

from alsolike.server.errors import RefusalError
from alsolike.store.errors import StoreError
from alsolike.store.keys import check_dataset_name

DEFAULT_LIMIT = 10
MAX_LIMIT = 1000
MAX_ID_BYTES = 1024
MAX_VALUE = 1e15
MAX_LIKES = MAX_EXCLUDED = MAX_EVENTS = MAX_UPDATES = 10_000
MAX_ALLOWED = 100_000
MAX_FILTER_CATEGORIES = MAX_NEIGHBORHOOD = MAX_BATCH = 1000
MAX_ITEM_CATEGORIES = 100
MAX_REQUEST_BYTES = 4 << 20
MAX_BATCH_RESPONSE_BYTES = 32 << 20

Request = TypeVar("Request", bound=Message)


def invalid(message: str) -> RefusalError:
    return RefusalError(StatusCode.INVALID_ARGUMENT, message)


def parse(request_type: type[Request], message: bytes) -> Request:
    try:
        return request_type.FromString(message)
    except DecodeError:
        raise invalid(f"the request is not a valid {request_type.__name__}") from None


def checked_range(field: str, value: int, most: int) -> int:
    if not 0 <= value <= most:
        raise invalid(f"{field} is {value}; give 0 to {most:,}")
    return value


def checked_count(field: str, values: Sized, most: int) -> int:
    count = len(values)
    if count > most:
        raise invalid(f"{field} has {count:,} entries; give at most {most:,}")
    return count


def checked_id(field: str, text: str) -> bytes:
    encoded = text.encode()
    if not 0 < len(encoded) <= MAX_ID_BYTES:
        raise invalid(f"{field} has {len(encoded):,} bytes; give 1 to {MAX_ID_BYTES:,}")
    return encoded


def checked_value(field: str, value: float) -> float:
    if not abs(value) <= MAX_VALUE:
        raise invalid(f"{field} is {value}; give a number between -{MAX_VALUE:g} and {MAX_VALUE:g}")
    return value


def checked_dataset(name: str) -> str:
    try:
        check_dataset_name(name := name or "default")
    except StoreError as error:
        raise invalid(str(error)) from None
    return name
