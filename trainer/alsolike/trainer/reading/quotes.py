"""Tells quotes that enclose a field from quotes that are part of a name.

Exports of titles often do no quoting at all. A CSV parser would read `"Weird Al" Yankovic` without its quotes, and
swallow the lines after `"Heroes`, with no error. So such fields are properly quoted before it sees them.
"""

import numpy as np

from alsolike.ranking.compiled import Bytes, compiled, inlined
from alsolike.trainer.reading.files import line_end

LONGEST_QUOTED_FIELD = 1 << 20
_QUOTE, _SPACE, _TAB, _LINE_FEED, _RETURN = b'" \t\n\r'
_STRAY, _UNFINISHED = -1, -2


def strict_records(data: bytes, last: bool, separator: bytes) -> tuple[bytes, int]:
    """The whole records at the start of `data` as strict CSV, and how many bytes of `data` they were."""
    end = len(data) if last else line_end(data, len(data))
    if b'"' not in data:
        return data[:end], end
    while True:
        unfinished, repairs = _scan(np.frombuffer(data, np.uint8, end), separator[0], last)
        if unfinished < 0:
            break
        end = line_end(data, unfinished + 1)
    parts, copied = [], 0
    for start, quote, stop in repairs:
        stray = data[quote:stop]
        parts += [data[copied:start], b'"%s"' % stray.replace(b'"', b'""') if stray else b""]
        copied = stop
    return b"".join([*parts, data[copied:end]]), end


@inlined
def _ends_field(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == _LINE_FEED) | (byte == _RETURN)


@compiled
def _scan(data: Bytes, separator: int, last: bool) -> tuple[int, list[tuple[int, int, int]]]:
    """Where a field opens that later data may close, or -1; and the repairs.

    A repair is (start, quote, stop): the blanks in `start:quote` go, and `quote:stop` needs quoting.
    """
    repairs = [(0, 0, 0)]
    position = 0
    while position < len(data):
        if data[np.uint64(position)] != _QUOTE:
            position += 1
            continue
        start = quote = position
        while start > 0 and data[start - 1] == _SPACE != separator:
            start -= 1
        if start > 0 and not _ends_field(data[start - 1], separator):
            position += 1
            continue
        position = _quoted_field_end(data, quote, separator)
        if position == _UNFINISHED and not last:
            return quote, repairs
        if position < 0:
            position = quote
            while position < len(data) and not _ends_field(data[position], separator):
                position += 1
            repairs.append((start, quote, position))
        elif start < quote:
            repairs.append((start, quote, quote))
    return -1, repairs


@inlined
def _quoted_field_end(data: Bytes, quote: int, separator: int) -> int:
    position, has_break, has_tab = quote + 1, False, False
    while position < len(data):
        byte = data[position]
        position += 1
        if byte == _QUOTE and position < len(data) and data[position] == _QUOTE:
            position += 1
        elif byte == _QUOTE:
            while position < len(data) and data[position] == _SPACE != separator:
                position += 1
            return position if position == len(data) or _ends_field(data[position], separator) else _STRAY
        has_break |= byte == _LINE_FEED
        has_tab |= byte == _TAB == separator
        if (has_break and has_tab) or position - quote > LONGEST_QUOTED_FIELD:  # these are rows, not a field
            return _STRAY
    return _UNFINISHED
