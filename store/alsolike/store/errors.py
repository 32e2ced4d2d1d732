"""How the store fails. Each message is one line, and none holds a password."""


class StoreError(Exception):
    """Redis, or what it holds, does not allow the operation."""


class UnavailableError(StoreError):
    """Redis cannot be reached now. Trying again may work."""


class FullError(StoreError):
    """Redis is out of memory."""


class DataLossError(StoreError):
    """A key that a version should have is gone."""
