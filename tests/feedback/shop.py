"""A small catalog, its cases, and a log to write."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path


def tool(name, description, **fields):
    return {"name": name, "description": description, **fields}


TOOLS = [
    tool("orders.refund", "Refund a paid order to the customer's card."),
    tool("orders.track", "Show where a shipped parcel is now."),
    tool("weather", "Forecast rain, wind and temperature in a city."),
    tool("rooms.book", "Reserve a meeting room at the office."),
    tool("translate", "Translate a text into another language."),
    tool("payroll", "Show the monthly salary of an employee.", roles=["hr"]),
    tool("music", "Play a song, an album or a radio station."),
    tool("timer", "Start a countdown of some minutes."),
]
CASES = [
    {"id": "refund", "query": "refund order 5521", "expected": ["orders.refund"], "tier": "easy"},
    {"id": "rain", "query": "will there be rain in Oslo", "expected": ["weather"], "tier": "easy"},
    {
        "id": "two",
        "query": "reserve a room and start a countdown",
        "expected": ["rooms.book", "timer"],
        "tier": "hard",
    },
    {"id": "salary", "query": "salary of Ann", "expected": ["payroll"], "tier": "hard"},
    {"id": "thanks", "query": "thanks!", "expected": []},
]
START = datetime(2026, 1, 1, tzinfo=UTC)


def lines(path, rows):
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    Path(path).write_text(text, "utf-8")


def changed(name, **fields):
    return [t | fields if t["name"] == name else t for t in TOOLS]


def event(kind, day=0, conversation="c", **fields):
    time = (START + timedelta(day)).isoformat()
    return {"v": 1, "time": time, "event": kind, "conversation": conversation, **fields}


def turn(query, *skills, day=0, offered=None, status="success", conversation=None, **call):
    """A message and its calls. What was not offered, a search finds."""
    at = {"day": day, "conversation": conversation or query}
    offered = list(skills) if offered is None else offered
    records = [event("route", query=query, offered=offered, **at)]
    if missed := [name for name in skills if name not in offered]:
        records.append(event("search", query="other words", found=missed, **at))
    return records + [event("call", skill=name, status=status, **at, **call) for name in skills]
