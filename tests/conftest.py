import gc

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def no_stray_clients(request):
    """An SDK's async client closes itself in whichever loop runs when it is collected."""
    if "anyio" in request.path.read_text("utf-8"):
        gc.collect()
