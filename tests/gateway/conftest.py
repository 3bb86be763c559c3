import pytest

from tests.gateway.rig import Rig


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path)
