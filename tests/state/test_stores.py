import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from skill_router.state import MemoryStore, StoreError, open_store
from tests.state.servers import redis_server, store_address


@pytest.fixture(params=["memory", "sqlite", "redis"])
def store(request, tmp_path):
    with store_address(request.param, tmp_path) as address:
        yield open_store(address)


def test_random_operations_agree_with_a_dict(store):
    rng, model = random.Random(0), {}
    values = [None, "", "=", "a", "0", "00", "中文\n'\"; --", "a\0b"]
    for _ in range(400):
        key, old, new = rng.choice(["k", "K", "键 *"]), rng.choice(values), rng.choice(values)
        if rng.random() < 0.2 and new is not None:
            store.put(key, new, 60)
            model[key] = new
        else:
            old = model.get(key) if rng.random() < 0.5 else old
            swapped = model.get(key) == old
            assert store.swap(key, old, new, 60) == swapped
            model[key] = new if swapped else model.get(key)
        assert store.get(key) == model.get(key)


def test_an_expired_entry_is_absent_and_a_swap_renews(store):
    store.put("short", "v", 0.05)
    store.put("renewed", "v", 1)
    assert store.swap("renewed", "v", "v", 60)
    time.sleep(1.05)
    assert (store.get("short"), store.get("renewed")) == (None, "v")
    assert not store.swap("short", "v", "w", 60)
    assert store.swap("short", None, "w", 60)


def test_racing_swaps_lose_nothing(store):
    def increment(_):
        while not store.swap("n", old := store.get("n"), str(int(old or 0) + 1), 60):
            pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(100)))
    assert store.get("n") == "100"


def test_memory_is_bounded():
    store = MemoryStore(capacity=100)
    for n in range(50):
        store.put(str(n), "x" * 10, 60)
    assert (store.get("0"), store.get("49")) == (None, "x" * 10)


def test_sqlite_files_are_private_and_shed_expired_rows(tmp_path):
    open_store(tmp_path / "s.db").put("old", "v", 0.001)
    time.sleep(0.01)
    (store := open_store(tmp_path / "s.db")).put("new", "v", 60)
    assert {file.stat().st_mode & 0o077 for file in tmp_path.iterdir()} == {0}
    assert sqlite3.connect(store.path).execute("SELECT key FROM state").fetchall() == [("new",)]


def test_another_file_is_refused_and_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "app.db").executescript("CREATE TABLE people (name)")
    (tmp_path / "notes.txt").write_text("not a database, " * 20)
    for file in (tmp_path / "app.db", tmp_path / "notes.txt"):
        before = file.read_bytes()
        with pytest.raises(StoreError, match=file.name):
            open_store(file).put("k", "v", 1)
        assert file.read_bytes() == before


def test_a_server_that_went_down_is_reported(tmp_path):
    with redis_server(tmp_path) as (url, server):
        (store := open_store(url)).put("k", "v", 60)
        server.kill()
        server.wait()
        with pytest.raises(StoreError, match="Redis cannot be used"):
            store.get("k")


def test_an_unknown_url_is_refused():
    with pytest.raises(StoreError, match="postgres://"):
        open_store("postgres://db")
