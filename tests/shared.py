"""Public data that is not part of the repository. Tests that need it skip without it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("SKILL_ROUTER_DATA", ROOT.parent / "shared"))
needs_shared = pytest.mark.skipif(not (SHARED / "suites").is_dir(), reason="needs the public data")
