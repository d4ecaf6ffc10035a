"""The only wiring: from settings to an application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import Depends, FastAPI
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from threadpoolctl import threadpool_limits

from foveate.app.api import (
    collections,
    deepstack,
    detection,
    errors,
    examples,
    jobs,
    models,
    openapi,
    page,
    pictures,
    status,
)
from foveate.app.api.access import Keys, KnownCallers
from foveate.app.api.bodies import BoundedBodies
from foveate.app.api.context import Context
from foveate.app.api.observing import Observed
from foveate.app.api.parameters import refuse_unknown_options
from foveate.app.api.proxy import PublicLocations
from foveate.app.api.shedding import Shedding
from foveate.app.services.installation import Installation
from foveate.app.settings import Settings

RESOURCES = detection, deepstack, collections, examples, models, jobs, pictures, status
# The first checks its options itself, for speed. The others' callers send options of their own.
LENIENT = detection, deepstack, status


def create_app(settings: Settings) -> FastAPI:
    installation = Installation(settings)
    installation.registry.load_pretrained()
    context = Context.of(installation)
    routes = [route for resource in RESOURCES for route in resource.router.routes]

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Requests already fill the cores, and BLAS's own threads would compete with them.
        with installation, context.pool, threadpool_limits(1, "blas"):
            trimming = asyncio.create_task(context.pool.trim_when_idle())
            yield
            trimming.cancel()

    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.allowed_origins,
        allow_methods=["*"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=["*"],
    )
    app = FastAPI(
        title="Foveate",
        version=version("foveate"),
        description=openapi.DESCRIPTION,
        servers=[{"url": (settings.public_url or ".").rstrip("/")}],  # "." is beside openapi.json
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        responses=openapi.PROBLEMS,
        exception_handlers=errors.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        middleware=[  # outermost first
            Middleware(Observed, metrics=context.metrics),
            *([Middleware(PublicLocations, settings.public_url)] if settings.public_url else []),
            Middleware(KnownCallers, settings=settings),
            *([cors] if settings.allowed_origins else []),
            Middleware(Keys, settings=settings, links=context.links, routes=routes),
            Middleware(Shedding, pool=context.pool, routes=routes),
            Middleware(BoundedBodies, settings=settings),
        ],
    )
    app.state.context = context
    for resource in RESOURCES:
        strict = [] if resource in LENIENT else [Depends(refuse_unknown_options)]
        app.include_router(resource.router, dependencies=strict)
    openapi.document(app)
    page.mount(app)
    return app
