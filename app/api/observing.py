"""What is going on: an id, a log line and Prometheus metrics for each request."""

import asyncio
import itertools
import logging
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import Context
from functools import cache
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foveate.app import logs
from foveate.app.api.access import header
from foveate.app.api.errors import refusal
from foveate.app.api.pool import Pool
from foveate.app.api.shedding import SHED
from foveate.app.jobs.heartbeat import count_workers
from foveate.app.schemas.jobs import State
from foveate.app.services.installation import Installation
from foveate.core.errors import Unavailable

BUCKETS = (0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
POLLED = {"/health", "/ready", "/metrics", "/v1/jobs/{id}"}  # logged only when debugging, or when they fail
SHED_LOG_SECONDS = 1
REQUEST_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)

log = logging.getLogger("foveate.requests")


class Metrics(Collector):
    def __init__(self, installation: Installation, pool: Pool) -> None:
        self._installation = installation
        self.registry = registry = CollectorRegistry()
        labels = ["method", "route"]
        requests = Counter("foveate_requests", "Requests answered", [*labels, "status"], registry=registry)
        seconds = Histogram(
            "foveate_request_seconds", "Time to answer", labels, registry=registry, buckets=BUCKETS
        )
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        Gauge("foveate_cores", "Requests that can compute at once", registry=registry).set(pool.threads)
        admitted = Gauge(
            "foveate_requests_admitted", "Requests on a core or waiting for one", registry=registry
        )
        admitted.set_function(lambda: pool.admitted)
        ProcessCollector(registry=registry)
        registry.register(self)

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests(method, route, status).inc()
        self._seconds(method, route).observe(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """What the database knows, which is the same on every server."""
        with suppress(Unavailable):
            counts = self._installation.jobs.counts()
            jobs = GaugeMetricFamily("foveate_jobs", "Jobs on record", labels=["state"])
            for state in get_args(State):
                jobs.add_metric([state], counts.get(state, 0))
            yield jobs
            count = count_workers(self._installation.settings, self._installation.store.database)
            yield GaugeMetricFamily("foveate_workers", "Workers that are running", count)


class Observed:
    """Also the last resort for errors, so that a fault's reply names the request to look up in the log."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics
        self._prefix, self._numbers = secrets.token_hex(4), itertools.count(1)
        self._shed = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 0
        id = header(scope, b"x-request-id") or ""
        if not REQUEST_ID.fullmatch(id):
            id = f"{self._prefix}-{next(self._numbers)}"
        logs.request_id.set(id)

        async def marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message["headers"],
                    (b"x-request-id", id.encode()),
                    (b"server-timing", b"total;dur=%.1f" % ((time.perf_counter() - start) * 1000)),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, marked)
        except Exception:
            log.exception("a request crashed")
            if not status:
                detail = f"This is a fault in Foveate. The server's log has more, under the request id {id}."
                await refusal(scope, 500, detail)(scope, receive, marked)
        finally:
            self._record(scope, status, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # Labels come from a fixed set, so that callers cannot make the metrics grow.
        method = scope["method"] if scope["method"] in METHODS else "OTHER"
        route = getattr(scope.get("route"), "path", SHED if SHED in scope else "other")
        self._metrics.count(method, route, status, seconds)
        if route == SHED:  # a line for each would cost more than the refusal
            if not self._shed:
                asyncio.get_running_loop().call_later(SHED_LOG_SECONDS, self._log_shed, context=Context())
            self._shed += 1
            return
        # The query is left out: it may hold a signature.
        line = logs.fields(
            method=method, path=scope["path"][:200], status=status, ms=round(seconds * 1000, 1)
        )
        log.log(logging.DEBUG if route in POLLED and status < 400 else logging.INFO, "request", extra=line)

    def _log_shed(self) -> None:
        log.warning("refused requests for lack of room", extra=logs.fields(count=self._shed))
        self._shed = 0
