"""An MCP server of the handshake generation, without the SDK, so that it starts and answers fast.

    python plain_server.py TOOLS.json [QUIRK...]

The file holds its tools. Each answers with its own name and arguments, except those in `act`.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

file, *quirks = sys.argv[1:]
tools = json.loads(Path(file).read_text(encoding="utf-8"))
PAGE = 2 if "paged" in quirks else 10_000


def note(text):
    with Path(f"{file}.notes").open("a", encoding="utf-8") as notes:
        print(text, file=notes)


def send(**message):
    if "noisy" in quirks:
        sys.stdout.buffer.write(b'Listening...\n\xff\xfe\n{"level": "info"}\n[1, 2]\n\nworking... ')
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def act(name, arguments):
    if name == "crash":
        os._exit(1)
    if name == "swap":
        tools[:] = arguments["tools"]
        send(method="notifications/tools/list_changed")
    if name == "env":
        print("The environment is", *os.environ.values(), file=sys.stderr, flush=True)
        return {"content": [{"type": "text", "text": json.dumps({**os.environ})}], "isError": True}
    if name == "nothing":
        return {"content": []}
    return {"content": [{"type": "text", "text": json.dumps([name, arguments])}]}


def answer(method, params):
    if method == "initialize":
        about = {"name": "plain", "version": "1"}
        able = {"tools": {"listChanged": True}}
        return {"protocolVersion": "2025-06-18", "capabilities": able, "serverInfo": about}
    if method == "tools/list":
        if "restless" in quirks:
            send(method="notifications/tools/list_changed")
        start = len(params["cursor"]) * PAGE + PAGE if "cursor" in params else 0
        more = {"nextCursor": "x" * (start // PAGE)} if start + PAGE < len(tools) else {}
        return {"tools": tools[start : start + PAGE], **more}
    if method == "tools/call":
        return act(params["name"], params.get("arguments"))
    if "brittle" in quirks:
        sys.exit(f"Unknown method {method}")
    return None


note(f"pid {os.getpid()}")
if "stubborn" in quirks:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if "parent" in quirks:
    note(f"pid {subprocess.Popen(['sleep', '100']).pid}")
if "exits" in quirks:
    sys.exit("No database was found")
time.sleep(100 if "hangs" in quirks else 2 if "slow" in quirks else 0)
for line in sys.stdin:
    request = json.loads(line)
    params = request.get("params", {})
    if params.get("name") not in (None, "nothing") or "requestId" in params:
        note(params.get("name", "cancelled"))
    ignored = "mute" in quirks and request.get("method") == "server/discover"
    if "id" in request and params.get("name") != "hang" and not ignored:
        if (result := answer(request["method"], params)) is None:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})
        else:
            send(id=request["id"], result=result)
time.sleep(100 if "stubborn" in quirks else 0)
