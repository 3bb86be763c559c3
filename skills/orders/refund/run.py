import json
import os
from pathlib import Path

from platformdirs import user_data_path


def run(params, context):
    folder = Path(os.environ.get("SAMPLE_DATA") or user_data_path("skill-router") / "samples")
    folder.mkdir(parents=True, exist_ok=True)
    ledger = folder / f"refunds-{params['order_id']}.json"
    refunds = json.loads(ledger.read_text()) if ledger.exists() else []
    left = round(context.results["orders.lookup"]["total"] - sum(refunds), 2)
    amount = params.get("amount", left)
    if not 0 < amount <= left:
        raise ValueError(f"{left} is left to refund")
    ledger.write_text(json.dumps([*refunds, amount]))
    return {"order_id": params["order_id"], "refunded": amount}
