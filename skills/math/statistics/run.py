from statistics import mean, median, stdev


def run(params, context):
    return {measure.__name__: measure(params["numbers"]) for measure in (mean, median, stdev)}
