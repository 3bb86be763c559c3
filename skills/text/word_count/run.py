def run(params, context):
    text = params["text"]
    return {"words": len(text.split()), "lines": len(text.splitlines()), "characters": len(text)}
