import re


def run(params, context):
    return [found[0] for found in re.finditer(params["pattern"], params["text"])]
