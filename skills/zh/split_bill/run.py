def run(params, context):
    each, over = divmod(round(params["total"] * 100), params["people"])
    return {"每人": each / 100, "零头": over / 100}
