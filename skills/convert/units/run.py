METRES = {"mm": 0.001, "cm": 0.01, "m": 1, "km": 1000, "in": 0.0254, "ft": 0.3048, "mi": 1609.344}
GRAMS = {"g": 1, "kg": 1000, "oz": 28.349523125, "lb": 453.59237}


def run(params, context):
    for scale in (METRES, GRAMS):
        if params["from"] in scale and params["to"] in scale:
            value = params["value"] * scale[params["from"]] / scale[params["to"]]
            return {"value": round(value, 6), "unit": params["to"]}
    raise ValueError("a length cannot be converted to a mass, nor a mass to a length")
