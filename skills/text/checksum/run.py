import hashlib


def run(params, context):
    return hashlib.sha256(params["text"].encode()).hexdigest()
