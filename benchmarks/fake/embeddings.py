"""OpenAI embeddings. A vector counts its text's words, so texts that share words are near."""

import base64
import re
import zlib

import numpy as np

from benchmarks.fake.prompt import Json, require, tokens


def embed(body: Json, max_inputs: int) -> Json:
    texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
    require(0 < len(texts) <= max_inputs, f"'input' takes 1 to {max_inputs} texts.")
    require(all(texts), "'input' cannot hold an empty string.")
    sizes = [tokens(text) for text in texts]
    require(max(sizes) <= 8192, "This model's maximum context length is 8192 tokens.")
    require(sum(sizes) <= 300_000, "Requested more than 300000 tokens.")
    resizable = "dimensions" not in body or "text-embedding-ada" not in body["model"]
    require(resizable, "This model does not support specifying dimensions.")
    data = []
    for index, text in enumerate(texts):
        vector = np.zeros(body.get("dimensions") or 256, dtype="<f4")
        for word in re.findall(r"[\u3400-\u9fff]|[^\W_\u3400-\u9fff]+", text.casefold()) or [text]:
            vector[zlib.crc32(word.encode()) % len(vector)] += 1
        vector /= np.linalg.norm(vector)
        packed = body.get("encoding_format") == "base64"
        value = base64.b64encode(vector.tobytes()).decode() if packed else vector.tolist()
        data.append({"object": "embedding", "index": index, "embedding": value})
    usage = {"prompt_tokens": sum(sizes), "total_tokens": sum(sizes)}
    return {"object": "list", "model": body["model"], "data": data[::-1], "usage": usage}
