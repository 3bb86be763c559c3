def run(params, context):
    quarters = [row["revenue"] for row in context.results["sales.query"]]
    return {"forecast": sum(quarters) / len(quarters), "rule": "the mean of four quarters"}
