from datetime import date


def run(params, context):
    return {"days": (date.fromisoformat(params["end"]) - date.fromisoformat(params["start"])).days}
