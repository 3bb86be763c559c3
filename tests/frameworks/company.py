"""500 functions, as a company's agent might have them."""

from itertools import product

THINGS = """invoice customer ticket employee shipment contract meeting warehouse supplier campaign
vehicle patient course payroll server domain playlist recipe flight hotel expense document survey
coupon printer""".split()  # noqa: SIM905
VERBS = """create delete list update archive export import approve reject assign share rename copy
merge audit restore lock unlock schedule summarize""".split()  # noqa: SIM905
ran = []


def made(name, description):
    def function(subject: str) -> str:
        ran.append(name)
        return f"{name}: {subject}"

    function.__name__, function.__qualname__, function.__doc__ = name, name, description
    return function


tools = [made(f"{v}_{t}", f"{v.title()} a {t} record.") for v, t in product(VERBS, THINGS)][:497]
tools += [
    made("get_weather", "Get the weather forecast for a city."),
    made("translate_text", "Translate text into another language."),
    made("wipe_database", "Wipe the whole database."),
]
