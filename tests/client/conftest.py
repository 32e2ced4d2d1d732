"""A scripted server on a real channel, for the faults and the fields that a real one cannot show."""

import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from alsolike.client import AsyncClient, Client
from alsolike.v1 import recommender_pb2 as pb

SERVICE = pb.DESCRIPTOR.services_by_name["RecommenderService"]


class ScriptedServer:
    """Records each request. Each call takes the next of `answers`: a response, a status code or a function."""

    def __init__(self, host="127.0.0.1", port=0, credentials=None):
        self.requests, self.metadata, self.time_left, self.answers = [], [], [], []
        handlers = {method.name: self._handler(method) for method in SERVICE.methods}
        self._server = grpc.server(
            ThreadPoolExecutor(2),
            [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)],
            options=[("grpc.so_reuseport", 0)],
        )
        if credentials:
            self.port = self._server.add_secure_port(f"{host}:{port}", credentials)
        else:
            self.port = self._server.add_insecure_port(f"{host}:{port}")
        self.address = f"{host}:{self.port}"
        self._server.start()

    def stop(self):
        self._server.stop(None).wait()

    def _handler(self, method):
        request_type, response_type = getattr(pb, method.input_type.name), getattr(pb, method.output_type.name)

        def handle(request, context):
            self.requests.append(request)
            self.metadata.append(dict(context.invocation_metadata()))
            self.time_left.append(context.time_remaining())
            answer = self.answers.pop(0) if self.answers else response_type()
            if isinstance(answer, grpc.StatusCode):
                context.abort(answer, "as the\nscript says")
            return answer() if callable(answer) else answer

        return grpc.unary_unary_rpc_method_handler(handle, request_type.FromString, response_type.SerializeToString)


class Awaited:
    """An AsyncClient behind blocking methods, so that each test covers both clients."""

    def __init__(self, client):
        self._client, self._runner = client, asyncio.Runner()

    def __repr__(self):
        return repr(self._client)

    def __getattr__(self, name):
        async def call(*args, **kwargs):
            result = getattr(self._client, name)(*args, **kwargs)
            return [page async for page in result] if inspect.isasyncgen(result) else await result

        return lambda *args, **kwargs: self._runner.run(call(*args, **kwargs))

    def close(self):
        with self._runner:
            self._runner.run(self._client.close())


@pytest.fixture
def start_scripted(request):
    def start(**settings):
        server = ScriptedServer(**settings)
        request.addfinalizer(server.stop)
        return server

    return start


@pytest.fixture
def scripted(start_scripted):
    return start_scripted()


@pytest.fixture(params=["blocking", "asyncio"])
def open_client(request):
    def open_(address, **settings):
        blocking = request.param == "blocking"
        client = Client(address, **settings) if blocking else Awaited(AsyncClient(address, **settings))
        request.addfinalizer(client.close)
        return client

    return open_


@pytest.fixture
def caller(open_client, scripted):
    return open_client(scripted.address, dataset="music")
