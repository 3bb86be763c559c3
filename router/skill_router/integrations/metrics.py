"""What the HTTP service tells Prometheus."""

from collections.abc import Callable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    generate_latest,
)

from skill_router.router import Router

_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    """Each service has a registry of its own, and no label comes from a request."""

    def __init__(self, router: Router, waiting: Callable[[], int]) -> None:
        self._router, self._registry = router, CollectorRegistry()
        own = self._registry
        ProcessCollector(registry=own)
        self._requests = Counter("skill_router_requests", "To /route.", ["status"], registry=own)
        self._seconds = Histogram(
            "skill_router_route_seconds",
            "To answer, queue included.",
            buckets=_BUCKETS,
            registry=own,
        )
        self._index = Info("skill_router_index", "The catalog that answers.", registry=own)
        for name, about, read in (
            ("queue", "Requests that are waiting or running.", waiting),
            ("skills", "Skills in the catalog.", lambda: len(router.skills)),
            ("stale", "1 while a newer version is refused.", lambda: bool(router.stale)),
        ):
            Gauge(f"skill_router_{name}", about, registry=own).set_function(read)

    def count(self, status: int, seconds: float) -> None:
        self._requests.labels(status).inc()
        if status == 200:
            self._seconds.observe(seconds)

    def text(self) -> bytes:
        self._index.info({"version": self._router.version})
        return generate_latest(self._registry)
