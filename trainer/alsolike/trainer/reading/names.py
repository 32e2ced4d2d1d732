"""The usual names of columns, and what a cell looks like."""

import re
from collections.abc import Sequence
from functools import lru_cache

from alsolike.trainer.data import Feedback

_ID = "(?:id|ids|uid|uuid|mbid|sha1|idx|key|code|no|number)"
_RATINGS = "(?:user|book|movie|star|review|overall)?(?:rating|ratings|stars|score)|star|overall|rate|grade"
_COUNTS = (
    "(?:num|n|total)?(?:play|listen|view|click|purchase|visit|scrobble|stream)(?:s|count|counts|cnt)"
    "|counts?|cnt|quantity|qty|units|weight|frequency|freq|hours|hoursplayed|playtime"
)
_EVENTS = "event|order|invoice|purchase|transaction|review|rating|rated|play|played|listened|viewed|click|created"

# For each role, tiers of patterns: a later tier counts only where no earlier one matches.
_THINGS = {
    "user": [
        "user|uid",
        "customer|cust|visitor|member|listener|reviewer|reader|viewer|player|buyer|shopper|client|person|critic|account",
        "session|basket|cart|order|invoice|transaction|receipt|playlist",
    ],
    "item": [
        "item|iid",
        "product|sku|asin|stock(?=code)|article|artist|band|track|song|album|movie|film|show|anime|video|book|isbn|game"
        "|app|business|venue|place|post|recipe|course|content|page",
        "title",
    ],
}
_TIERS = {
    **{role: [f"({stem})(?:{_ID}|name|title|s|)" for stem in stems] for role, stems in _THINGS.items()},
    "value": [f"({_RATINGS}|{_COUNTS})", "(value|val|like|liked|label|preference|feedback|strength)"],
    "time": [
        "(timestamp|ts|datetime|unixtime|unixtimestamp|unixreviewtime)(?:ms|utc)?",
        f"(date|(?:{_EVENTS})(?:at|on|date|time|datetime|timestamp|ts))",
        "(time)",
    ],
    "event": ["(event|action|behaviou?r|interaction|activity)(?:type|name)?", "(type)"],
    "id": [f"(item{_ID})", f"((?:{_THINGS['item'][1]}){_ID}|sku|asin|isbn)", "(id)", f"(item|{_THINGS['item'][1]})"],
    "title": ["(title)", "(name)", f"(item|{_THINGS['item'][1]})(?:name|title)", "(label|description)"],
    "category": ["(?:item|product)?(categor)(?:y|ies)(?:name|id)?", "(genre)s?", "(tag)s?"],
}
_NUMBER = re.compile(r"[+-]?[\d.,'\s]*\d\.?(e[+-]?\d+)?|true|false|yes|no", re.IGNORECASE)
_TIME = re.compile(r"\d{9,19}(\.\d*)?|\d{1,4}([-/. ])(\d\d?|[a-z]{3,9})\2\d{1,4}([T ,].*)?", re.IGNORECASE)
MISSING = r"|na|n/a|#n/a|<na>|nan|nat|null|none|\\N|-"
_MISSING = re.compile(MISSING, re.IGNORECASE)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(1 << 12)
def _fit(role: str, name: str) -> tuple[int, str] | None:
    """The first of the role's tiers that the name is in, and the name's stem."""
    plain = _plain(name)
    return next(
        ((tier, fit[1]) for tier, pattern in enumerate(_TIERS[role]) if (fit := re.fullmatch(pattern, plain))), None
    )


def named(role: str, header: Sequence[str]) -> list[int]:
    """The columns whose names fit the role best. Of `movieId` and `movie_title`, that is the id alone."""
    fits = {column: fit for column, name in enumerate(header) if (fit := _fit(role, name))}
    best = [column for column, fit in fits.items() if fit[0] == min(fits.values())[0]]
    ids = [column for column in best if is_identifier(header[column])]
    return ids if ids and len({fits[column] for column in best}) == 1 else best


def is_identifier(name: str) -> bool:
    return re.search(f"{_ID}$", _plain(name)) is not None


def is_index(name: str) -> bool:
    """Whether this is how a data frame's row labels are exported."""
    return re.fullmatch(r"|Unnamed: 0|__index_level_0__", name) is not None


def feedback_of(name: str) -> Feedback | None:
    return (
        "ratings" if re.fullmatch(_RATINGS, _plain(name)) else "counts" if re.fullmatch(_COUNTS, _plain(name)) else None
    )


def filled(cells: Sequence[str]) -> set[str]:
    return {cell for cell in set(cells) if not _MISSING.fullmatch(cell)}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_time(cell: str) -> bool:
    return _TIME.fullmatch(cell) is not None


def holds_numbers(cells: Sequence[str]) -> bool:
    """A stray word does not count against a column here, so that reading it names that word's line."""
    distinct = filled(cells)
    return 2 * sum(map(is_number, distinct)) >= len(distinct)


def holds_times(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_time, filled(cells))) > len(filled(cells))
