import asyncio

import pytest

from benchmarks.fake import FakeProvider
from tests.providers.shop import WIRES


@pytest.fixture
def fake():
    """A test that expects a refusal clears `requests`; any other refusal fails it."""
    with FakeProvider() as provider:
        yield provider
    assert provider.refused == []


@pytest.fixture(params=WIRES)
def wire(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture(params=["sync", "async"])
def runner(request):
    with asyncio.Runner() as loop:
        yield loop if request.param == "async" else None
