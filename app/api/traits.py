"""What the guards must know of a route before it runs. Each route says so where it is defined."""

from collections.abc import Callable, Sequence
from typing import Any

from starlette.routing import BaseRoute, Route
from starlette.types import Scope


class Trait(set[Callable[..., Any]]):
    """A decorator, and the set of the endpoints that it has marked."""

    def __call__[F: Callable[..., Any]](self, endpoint: F) -> F:
        self.add(endpoint)
        return endpoint

    def holds_for(self, scope: Scope, routes: Sequence[BaseRoute]) -> bool:
        for route in routes:  # the first that fits, as the router picks it
            if (
                isinstance(route, Route)
                and scope["method"] in (route.methods or ())
                and route.path_regex.match(scope["path"])
            ):
                return route.endpoint in self
        return False


reads = Trait()
"""The read key may use it. Any other route is closed to that key."""

hot = Trait()
"""Callers drive it at full speed, so an overload refuses it before any of its work."""
