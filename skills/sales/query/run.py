from figures import REVENUE, UNIT_PRICE


def run(params, context):
    return [
        {"quarter": quarter, "revenue": revenue, "units": revenue // UNIT_PRICE}
        for quarter, revenue in enumerate(REVENUE[params["region"]], 1)
        if params.get("quarter", quarter) == quarter
    ]
