ORDERS = {
    "5521": {"item": "desk lamp", "total": 42.5, "status": "delivered"},
    "5522": {"item": "keyboard", "total": 89.0, "status": "shipped"},
    "5523": {"item": "notebook", "total": 6.2, "status": "packing"},
}


def run(params, context):
    if params["order_id"] not in ORDERS:
        raise LookupError(f"no such order; the sample shop has {', '.join(ORDERS)}")
    return {"order_id": params["order_id"], **ORDERS[params["order_id"]]}
