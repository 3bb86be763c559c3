def run(params, context):
    if params["password"] != "demo":
        return {"signed_in": False, "reason": "wrong password"}
    return {"signed_in": True, "username": params["username"]}
