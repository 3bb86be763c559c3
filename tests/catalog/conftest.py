import json

import pytest

from skill_router import CatalogError
from skill_router.catalog import load


@pytest.fixture
def write(tmp_path):
    """Write text, bytes or JSON to a path in the test's folder."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return write


@pytest.fixture
def faults(tmp_path):
    """The faults that loading a path reports, relative to the test's folder."""

    def faults(path=tmp_path):
        with pytest.raises(CatalogError) as caught:
            load(path)
        return [fault.replace(f"{tmp_path}/", "") for fault in caught.value.faults]

    return faults
