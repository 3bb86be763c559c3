import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses signals and file size limits")


def test_builds_that_are_killed_starved_or_doubled_leave_a_whole_index(dense):
    from benchmarks.deploy import crashes

    outcomes, reads = crashes.survive(dense.root, 8, ["--encoder", dense.encoder])
    assert reads and outcomes.total() == 32
    assert all(outcomes[fault, "old"] for fault in crashes.FAULTS[:3])
