"""From a request's bytes to its response's bytes in one compiled call."""

from typing import NamedTuple

import numpy as np

from alsolike.jit import Bytes, Float32s, Float64s, Int32s, Int64s, borrowed, compiled, helper, int64
from alsolike.ranking.explain import Reasons, explain, no_reasons
from alsolike.ranking.history import History, profile_of
from alsolike.ranking.lists import Lists
from alsolike.ranking.rank import Popularity, Query, Ranking, rank
from alsolike.ranking.scoring import Workspace, absent_lists, predict
from alsolike.ranking.selection import Attributes, Filters
from alsolike.ranking.texts import Texts, Vocabulary, find_all
from alsolike.ranking.weighting import RATINGS, Weighting
from alsolike.server import wire
from alsolike.server.boxes import Box
from alsolike.server.limits import MAX_ID_BYTES, MAX_VALUE
from alsolike.server.tokens import POSITION_BYTES, put_token

ANSWERED, NEEDS_LISTS, BAD_LIKE, UNKNOWN_ITEM = range(4)
# What `Source.tallies` counts.
LISTS_READ, ITEMS_ASKED, ITEMS_SCORED, ITEMS_FILLED = range(4)


class Source(NamedTuple):
    """All that one kind of call reads from one model. SimilarItems ranks as Recommend does for one like."""

    similar: bool
    version: Bytes
    vocabulary: Vocabulary
    titles: Texts
    lists: Lists
    totals: Float32s
    popularity: Popularity
    attributes: Attributes
    weighting: Weighting
    workspace: Workspace
    tallies: Int64s


class Context(NamedTuple):
    """The parts of a question that most calls leave at their defaults."""

    history: History
    filters: Filters
    after_score: float
    after_item: int


class _Likes(NamedTuple):
    """Like n's id is `request[starts[n]:ends[n]]`."""

    request: Bytes
    starts: Int64s
    ends: Int64s
    rows: Int32s


@helper
def _respond(
    source: Source, ranking: Ranking, predictions: Float64s, reasons: Reasons, more: bool, asked: _Likes
) -> Bytes:
    request, starts, ends, likes = asked
    version, token_bytes = source.version, len(source.version) + POSITION_BYTES
    spare = wire.field_bytes(len(version)) + more * wire.field_bytes(token_bytes)
    for n, like in enumerate(likes):
        spare += (like < 0) * wire.field_bytes(ends[n] - starts[n])
    out, position = wire.write_items(
        wire.Names(source.vocabulary.ids, source.titles), ranking, predictions, reasons, spare
    )
    position = wire.put_text(out, position, wire.VERSION, version, 0, len(version))
    for n, like in enumerate(likes):
        if like < 0:
            position = wire.put_text(out, position, wire.UNKNOWN_ITEMS, request, starts[n], ends[n])
    if more:
        put_token(
            out,
            wire.put_header(out, position, wire.TOKEN, token_bytes),
            version,
            ranking.scores[-1],
            int64(ranking.items[-1]),
        )
    return out


@helper
def _valid(starts: Int64s, ends: Int64s, values: Float64s) -> bool:
    valid = True
    for n, value in enumerate(values):
        valid &= 0 < ends[n] - starts[n] <= MAX_ID_BYTES and not abs(value) > MAX_VALUE
    return valid


@compiled
def rows_of_allow_list(vocabulary: Vocabulary, allow_list: Bytes, count: int) -> Int32s:
    starts, ends = wire.spans(allow_list, int64(wire.ALLOWED), count)
    return find_all(vocabulary, allow_list, starts, ends)


@compiled
def answer(
    boxed_source: Box[Source],
    boxed_context: Box[Context],
    message: bytearray,
    like_count: int,
    excluded_count: int,
    limit: int,
    scoring: int,
    neighborhood_size: int,
    allow_repeats: bool,
    fill: bool,
    explaining: bool,
) -> tuple[int, Bytes]:
    """An outcome and, with it, the response or else the int32 rows of the lists to fetch before trying again."""
    source, context, request = boxed_source.value, boxed_context.value, borrowed(np.frombuffer(message, np.uint8))
    lists, places, predicting = source.lists, source.workspace.places, source.weighting.feedback == RATINGS
    starts, ends, values = wire.read_likes(request, source.similar, like_count)
    if not _valid(starts, ends, values):
        return BAD_LIKE, np.empty(0, np.uint8)
    likes = find_all(source.vocabulary, request, starts, ends)
    if source.similar and likes[0] < 0:
        return UNKNOWN_ITEM, np.empty(0, np.uint8)
    profile = profile_of(source.weighting, context.history, likes, values.astype(np.float32))
    absent = absent_lists(lists, profile, scoring, neighborhood_size, places)
    if len(absent):
        return NEEDS_LISTS, absent.view(np.uint8)

    excluded = find_all(source.vocabulary, request, *wire.spans(request, int64(wire.EXCLUDED), excluded_count))
    # One item past the limit shows whether there is another page.
    query = Query(limit + 1, scoring, neighborhood_size, allow_repeats, fill, context.after_score, context.after_item)
    longer = rank(
        lists,
        source.totals,
        source.popularity,
        source.attributes,
        profile,
        excluded,
        context.filters,
        query,
        source.workspace,
    )
    ranking = Ranking(longer.items[:limit], longer.scores[:limit], min(longer.scored, limit))
    predictions = predict(lists, profile, ranking.items, places) if predicting else values[:0]
    reasons = (
        explain(lists, profile, scoring, ranking, places) if explaining else no_reasons(len(ranking.items), int64(0))
    )

    for weight in profile.weights:
        source.tallies[LISTS_READ] += weight > 0
    source.tallies[ITEMS_ASKED] += limit
    source.tallies[ITEMS_SCORED] += ranking.scored
    source.tallies[ITEMS_FILLED] += len(ranking.items) - ranking.scored
    return ANSWERED, _respond(
        source, ranking, predictions, reasons, len(longer.items) > limit, _Likes(request, starts, ends, likes)
    )
