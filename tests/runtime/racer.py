"""Run as a process by the tests of writes: `python -m tests.runtime.racer MODE STORE FOLDER N`."""

import random
import sys
import time
from pathlib import Path

from skill_router import Context, Executor, Router, skill
from skill_router.runtime import leases

WRITES = 1000


def executor(store, folder, hang=False):
    @skill(side_effect=True, lock_key="ledger", timeout=60)
    def add(n: int):
        """Reads, changes and writes back, so that two at once would lose one."""
        ledger = Path(folder, "ledger")
        entries = ledger.read_text() if ledger.exists() else ""
        time.sleep(0.0002)
        ledger.write_text(f"{entries}{n}\n")
        time.sleep(600 if hang else 0)
        return entries.count("\n")

    return Executor(Router([add], encoder="bm25"), store=store, scope="race")


def write(executor, n):
    return executor.call("add", {"n": n}, Context("ann", conversation="c", call_id=str(n)))


if __name__ == "__main__":
    mode, store, folder, number = sys.argv[1:]
    racing = executor(store, folder, hang=mode == "hang")
    if mode == "hang":
        leases.SECONDS = 0.5
        write(racing, int(number))
    print("ready", flush=True)
    sys.stdin.readline()
    for start in range(0, WRITES, 8):  # each write is made by all four, at about the same time
        for n in random.Random(f"{number} {start}").sample(range(start, start + 8), 8):
            result = write(racing, n)
            print(n, result.status, result.data)
