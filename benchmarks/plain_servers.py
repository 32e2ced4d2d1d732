"""The grpcio servers that ours is measured against: `python -m benchmarks.plain_servers KIND THREADS PORT URL PREFIX`.

THREADS is the size of a thread pool, asyncio or uvloop. They read alsolike's own sorted sets, whose keys start with
PREFIX, and a user's likes from the set `likes:USER`.
"""

import asyncio
import heapq
import sys
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import grpc
import redis
import uvloop

from alsolike.v1 import recommender_pb2 as pb

LIMIT = 10


def _response(ranked, likes):
    items = [pb.ScoredItem(item_id=item, score=score) for item, score in ranked if item not in likes]
    return pb.RecommendResponse(items=items[:LIMIT])


def _union(pipeline, prefix, likes):
    scratch = uuid.uuid4().hex
    pipeline.zunionstore(scratch, [prefix + like for like in likes])
    return pipeline.zrevrange(scratch, 0, LIMIT + len(likes) - 1, withscores=True).unlink(scratch)


def _ranges(pipeline, prefix, likes):
    for like in likes:
        pipeline.zrange(prefix + like, 0, -1, withscores=True)
    return pipeline


def _merged(replies, count):
    sums = defaultdict(float)
    for reply in replies:
        for item, score in reply:
            sums[item] += score
    return heapq.nlargest(count, sums.items(), key=itemgetter(1))


# For each kind: what to ask Redis, and how to get a ranking from the replies.
KINDS = {"zunionstore": (_union, lambda replies, _: replies[1]), "zrange": (_ranges, _merged)}


def _handlers(kind, url, prefix):
    """The blocking and the asyncio form of Recommend."""
    if kind == "empty":

        async def empty(request, context):
            return pb.RecommendResponse()

        return lambda request, context: pb.RecommendResponse(), empty
    ask, rank = KINDS[kind]
    blocking, awaitable = (module.Redis.from_url(url, protocol=2) for module in (redis, redis.asyncio))

    def recommend(request, context):
        stored = blocking.smembers(f"likes:{request.user_id}") if request.user_id else set()
        likes = stored | {like.item_id.encode() for like in request.likes}
        replies = ask(blocking.pipeline(transaction=False), prefix, likes).execute()
        return _response(rank(replies, LIMIT + len(likes)), likes)

    async def recommend_async(request, context):
        stored = await awaitable.smembers(f"likes:{request.user_id}") if request.user_id else set()
        likes = stored | {like.item_id.encode() for like in request.likes}
        replies = await ask(awaitable.pipeline(transaction=False), prefix, likes).execute()
        return _response(rank(replies, LIMIT + len(likes)), likes)

    return recommend, recommend_async


def main(kind, threads, port, url, prefix):
    handler = _handlers(kind, url, prefix.encode())[not threads.isdecimal()]
    requests = {"Recommend": pb.RecommendRequest, "SimilarItems": pb.SimilarItemsRequest}
    methods = {
        name: grpc.unary_unary_rpc_method_handler(handler, request.FromString, pb.RecommendResponse.SerializeToString)
        for name, request in requests.items()
    }
    service = [grpc.method_handlers_generic_handler("alsolike.v1.RecommenderService", methods)]

    async def serve_async():
        server = grpc.aio.server(handlers=service)
        server.add_insecure_port(f"127.0.0.1:{port}")
        await server.start()
        await server.wait_for_termination()

    if not threads.isdecimal():
        (uvloop if threads == "uvloop" else asyncio).run(serve_async())
    else:
        server = grpc.server(ThreadPoolExecutor(int(threads)), handlers=service)
        server.add_insecure_port(f"127.0.0.1:{port}")
        server.start()
        server.wait_for_termination()


if __name__ == "__main__":
    main(*sys.argv[1:])
