from base64 import b64decode, b64encode


def run(params, context):
    data = params["text"].encode()
    return (b64decode(data, validate=True) if params.get("decode") else b64encode(data)).decode()
