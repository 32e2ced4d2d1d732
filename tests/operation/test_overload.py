"""More calls than a worker can take are refused as RESOURCE_EXHAUSTED, in bounded memory."""

import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import ExitStack

import grpc
import psutil
import pytest

from alsolike.server.addresses import Address
from alsolike.server.config import ServerConfig
from alsolike.v1 import recommender_pb2 as pb
from tests.harness import F, ids
from tests.packaging.tools import need

RECOMMEND = "/alsolike.v1.RecommenderService/Recommend"


def burst(address, request, connections, calls):
    """The statuses of calls that are all sent at once."""
    with ExitStack() as stack:
        options, message = [("grpc.use_local_subchannel_pool", 1)], request.SerializeToString()
        channels = [stack.enter_context(grpc.insecure_channel(address, options)) for _ in range(connections)]
        methods = [channel.unary_unary(RECOMMEND) for channel in channels]
        futures = [method.future(message, timeout=120) for _ in range(calls) for method in methods]
        return Counter(future.code().name for future in futures)


def costly_request(likes):
    return pb.RecommendRequest(likes=[pb.Like(item_id=item) for item in ["A", *map(str, range(likes))]])


def test_calls_that_wait_for_a_slow_redis_are_limited(durable_redis, served_here):
    service = served_here(durable_redis.url, ServerConfig(Address("127.0.0.1", 0), max_calls=20))
    service.train(F)
    durable_redis.client.client_pause(1500)
    statuses = burst(service.address, pb.RecommendRequest(user_id="u1"), 1, 200)
    assert statuses.keys() == {"OK", "RESOURCE_EXHAUSTED"} and statuses["OK"] >= 20
    assert ids(service.recommend(user_id="u1")) == ["C", "D"]


@pytest.mark.heavy
def test_calls_that_wait_for_the_processor_are_limited(live):
    assert burst(live.address, costly_request(10), 4, 200).keys() == {"OK"}
    # Held up for a moment, the worker finds a backlog however slowly this process sends.
    live.process.send_signal(signal.SIGSTOP)
    resume = threading.Timer(3, live.process.send_signal, [signal.SIGCONT])
    resume.start()
    statuses = burst(live.address, costly_request(2000), 4, 1000)
    resume.join()
    assert statuses.keys() == {"OK", "RESOURCE_EXHAUSTED"}, statuses
    assert live.similar("A").items


@pytest.mark.heavy
def test_a_flood_of_large_requests_takes_bounded_memory(live):
    """Together the requests are 3 GB."""
    need("h2load")
    message = pb.RecommendRequest(user_id="u1", exclude_item_ids=["x" * 1000] * 1000).SerializeToString()
    (body := live.folder / "body").write_bytes(b"\0" + len(message).to_bytes(4) + message)
    server = psutil.Process(live.process.pid)
    before = peak = server.memory_info().rss
    command = ["h2load", "-n3000", "-c6", "-m500", "-d", body, "-Hcontent-type: application/grpc", "-Hte: trailers"]
    with subprocess.Popen([*command, "-T120", f"http://{live.address}{RECOMMEND}"], stdout=subprocess.PIPE) as load:
        while load.poll() is None:
            peak = max(peak, server.memory_info().rss)
            time.sleep(0.02)
        assert b"3000 done" in load.stdout.read()
    assert peak - before < 1 << 30
    assert live.similar("A").items
