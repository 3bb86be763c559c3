def run(params, context):
    degrees = params["degrees"]
    value = (degrees - 32) / 1.8 if params["to"] == "celsius" else degrees * 1.8 + 32
    return {params["to"]: round(value, 2)}
