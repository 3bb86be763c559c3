"""Other tool retrievers behind one interface: `PEERS[name](tools, model)(query, k)` gives names.

The dense ones share a sentence-transformers model. All traffic stays on loopback.
"""

import asyncio
import json
import os
import threading
from collections.abc import Callable
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, HTTPServer

Search = Callable[[str, int], list[str]]
os.environ.update(OTEL_SDK_DISABLED="true", LANGSMITH_TRACING="false")


class Model:
    """`memo` encodes each text once for all peers. Timings leave it off."""

    def __init__(self, name: str, memo: bool = False) -> None:
        from sentence_transformers import SentenceTransformer

        self.transformer = SentenceTransformer(name, device="cpu")
        self.memo = {} if memo else None

    def embed(self, texts: list[str]) -> list[list[float]]:
        memo = {} if self.memo is None else self.memo
        if new := [text for text in dict.fromkeys(texts) if text not in memo]:
            options = {"normalize_embeddings": True, "show_progress_bar": False}
            memo.update(zip(new, self.transformer.encode(new, **options), strict=True))
        return [memo[text].tolist() for text in texts]


@cache
def endpoint(model: Model) -> str:
    """Serve the model in the OpenAI embeddings format."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            rows = [{"index": i, "embedding": v} for i, v in enumerate(model.embed(texts))]
            body = json.dumps({"model": "peer", "data": rows}).encode()
            head = f"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
            self.wfile.write(head.encode() + body)

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def plain_faiss(tools: list[dict], model: Model) -> Search:
    import faiss
    import numpy as np

    vectors = np.array(model.embed([f"{t['name']}: {t['description']}" for t in tools]), "float32")
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)

    def search(query: str, k: int) -> list[str]:
        found = index.search(np.array(model.embed([query]), "float32"), k)[1][0]
        return [tools[i]["name"] for i in found if i >= 0]

    return search


def ratel(tools: list[dict], model: Model, method: str) -> Search:
    from ratel_ai import ExecutableTool, ToolCatalog

    source = None if method == "bm25" else {"url": f"{endpoint(model)}/embeddings", "model": "peer"}
    catalog = ToolCatalog(method=method, embedding=source)
    run = asyncio.new_event_loop().run_until_complete
    items = [
        ExecutableTool(t["name"], t["name"], t["description"], t["parameters"], execute=str)
        for t in tools
    ]
    for start in range(0, len(items), 200):  # its embedding requests have a time limit
        run(catalog.register(items[start : start + 200]))

    def search(query: str, k: int) -> list[str]:
        hits = run(catalog.search_async(query, k)) if source else catalog.search(query, k)
        return [hit.tool_id for hit in hits]

    return search


def langchain_bm25(tools: list[dict], model: Model) -> Search:
    from langchain.agents.middleware.tool_search import BM25ToolRetriever
    from langchain_core.tools import StructuredTool

    retriever = BM25ToolRetriever()
    catalog = [
        StructuredTool(
            name=t["name"],
            description=t["description"],
            args_schema={"properties": {}, **t["parameters"]},
            metadata={"mcp": {"server": t.get("namespace")}},
        )
        for t in tools
    ]

    def search(query: str, k: int) -> list[str]:
        retriever.k = k
        return [hit.tool.name for hit in retriever.retrieve(query, catalog, None)]

    return search


PEERS: dict[str, Callable[[list[dict], Model], Search]] = {
    "plain_faiss": plain_faiss,
    "ratel_bm25": partial(ratel, method="bm25"),
    "ratel_hybrid": partial(ratel, method="hybrid"),
    "langchain_bm25": langchain_bm25,
}
