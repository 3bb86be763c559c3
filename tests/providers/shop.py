"""A small catalog of plainly different tools, and agents over it."""

from functools import cache

from benchmarks.fake import Agent
from skill_router import Router, Skill, wrap

WIRES = ("chat", "responses", "anthropic")
TASKS = {
    "get_weather": "Get the weather forecast for a city",
    "refund_order": "Refund a customer's order",
    "book_room": "Reserve a meeting room",
    "list_tickets": "List open or closed support tickets",
    "tag_photo": "Add a tag to a photo",
    "send_email": "Send an email message to a recipient",
    "translate_text": "Translate text into another language",
    "convert_currency": "Convert money between currencies",
    "play_music": "Play a song or an album",
    "set_alarm": "Set an alarm clock",
    "track_parcel": "Track the delivery of a parcel",
    "find_recipe": "Find a cooking recipe by ingredient",
    "stock_price": "Look up the share price of a company",
    "resize_image": "Resize an image to a new width",
    "order_taxi": "Order a taxi ride to an address",
    "water_plants": "Water the garden plants",
    "sales.query": "Query sales revenue by region",
    "日程/查询": "Show the calendar agenda for a day",
}
SCHEMA = {"type": "object", "properties": {"what": {"type": "string"}}}
OPEN = [Skill(name=name, description=text, parameters=SCHEMA) for name, text in TASKS.items()]
GUARDED = [
    Skill(name="purge_archive", description="Purge the archive forever", roles=["admin"]),
    Skill(name="rotate_keys", description="Rotate the encryption keys", mode="system"),
]


@cache
def router(encoder=None):
    return Router([*OPEN, *GUARDED], encoder=encoder)


def tool(wire, name, description="", **extra):
    """A definition as a caller writes it, under the name as it is spelled."""
    head = {"name": name, "description": description}
    if wire == "anthropic":
        return {**head, "input_schema": SCHEMA, **extra}
    function = {**head, "parameters": SCHEMA, **extra}
    return {"type": "function", **({"function": function} if wire == "chat" else function)}


def tools(wire):
    return [tool(wire, name, text) for name, text in TASKS.items()]


def client(fake, wire, **options):
    return (fake.anthropic if wire == "anthropic" else fake.openai)(**options)


def agent(fake, wire, *, options=(), stream=False, held=None, runner=None, own=False, **settings):
    """With `own`, the loop passes the tools itself, and `wrap` gets no router."""
    plain = client(fake, wire, asynchronous=runner is not None)
    settings = {"k": 2, "append": True, "router": None if own else router("bm25"), **settings}
    options = {**({"tools": tools(wire)} if own else {}), **dict(options)}
    return Agent(wrap(plain, **settings), wire, options, stream, held, runner=runner)


def forcing(wire, name):
    if wire == "chat":
        return {"type": "function", "function": {"name": name}}
    return {"type": "tool" if wire == "anthropic" else "function", "name": name}
