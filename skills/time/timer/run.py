import time


def run(params, context):
    end = context.state or time.time() + params["seconds"]
    if time.time() < end:
        return context.pause(f"{end - time.time():.0f} seconds are left.", state=end)
    return {"finished": True}
