"""A saturated worker answers calls in groups, and each must still get its own answer."""

import pytest

from alsolike.server import grouping
from tests.harness import F, failure


@pytest.mark.parametrize("calls", [1, 100])
def test_grouped_calls_get_their_own_outcomes(service, monkeypatch, calls):
    service.train(F)
    requests = [service.request("A"), service.request("DE"), service.request(user_id="u3")]
    expected = [service.stub.Recommend(request) for request in requests]
    monkeypatch.setattr(grouping, "_STREAK", -1)
    monkeypatch.setattr(grouping, "_PAUSE_SECONDS", 0.02)
    refused = service.stub.Recommend.future(service.request(limit=-1))
    pending = [service.stub.Recommend.future(request) for request in requests * calls]
    assert [call.result(30) for call in pending] == expected * calls
    assert failure(refused.result)[0] == "INVALID_ARGUMENT"
