def run(params, context):
    quarters = [row["revenue"] for row in context.results["sales.query"]]
    return {"forecast": quarters[-1], "rule": "the last quarter again"}
