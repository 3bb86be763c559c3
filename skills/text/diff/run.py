from difflib import unified_diff


def run(params, context):
    old, new = params["old"].splitlines(), params["new"].splitlines()
    return "\n".join(unified_diff(old, new, "old", "new", lineterm=""))
