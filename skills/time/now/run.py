from datetime import UTC, datetime
from zoneinfo import ZoneInfo


def run(params, context):
    now = datetime.now(ZoneInfo(params["zone"]) if "zone" in params else UTC)
    return {"time": now.isoformat(timespec="seconds"), "weekday": f"{now:%A}"}
