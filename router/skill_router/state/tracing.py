"""Spans for OpenTelemetry, in a program that has set it up. No other program pays for them."""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

_NO_SPAN = nullcontext()


def span(name: str, attributes: dict[str, Any]) -> AbstractContextManager[Any]:
    """Enter a span, or None. It records no exception, whose text could hold a secret."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return _NO_SPAN
    entered: AbstractContextManager[Any] = trace.get_tracer("skill_router").start_as_current_span(
        name, attributes=attributes, record_exception=False, set_status_on_exception=False
    )
    return entered
