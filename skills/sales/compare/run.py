def run(params, context):
    totals = {}
    for region in (params["first"], params["second"]):
        result = context.call("sales.query", {"region": region})
        if not result.ok:
            raise RuntimeError(result.error)
        totals[region] = sum(row["revenue"] for row in result.data)
    return totals
