"""A Redis server of the tests' own, on loopback."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def redis_server(folder):
    """Yields the server's URL and its process."""
    program = shutil.which("redis-server") or pytest.skip("needs redis-server")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("ready to accept" in line.lower() for line in server.stdout)
            yield f"redis://127.0.0.1:{port}/0", server
        finally:
            server.kill()


@contextmanager
def store_address(kind, folder):
    if kind == "redis":
        with redis_server(folder) as (url, _):
            yield url
    else:
        yield "memory" if kind == "memory" else str(folder / "state.db")
