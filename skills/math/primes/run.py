def run(params, context):
    limit = params["limit"]
    composite = {m for n in range(2, int(limit**0.5) + 1) for m in range(n * n, limit + 1, n)}
    return [n for n in range(2, limit + 1) if n not in composite]
