def run(params, context):
    reason = params.get("reason") or context.answer
    if not reason:
        return context.pause("Why are you returning it?")
    return {"label": f"RETURN {params['order_id']}", "reason": reason}
