"""Collections of images, and searches in them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, FiniteFloat, JsonValue

from foveate.app.schemas.common import Box, ImageSize, Name, Options, Page, Region, Reply
from foveate.app.schemas.detection import Detection

Metadata = dict[str, JsonValue]
MAX_FILTERS = 16


class CollectionOptions(Options):
    """What is left out stays as it is in a collection that exists."""

    model_config = ConfigDict(json_schema_extra={"example": {"descriptor": "htm", "model": "demo"}})

    descriptor: Literal["deep", "htm"] = "deep"
    model: Name | None = None
    """A model whose detections are indexed too."""


class CollectionInfo(Reply):
    name: str = Field(examples=["photos"])
    descriptor: str = Field(examples=["htm"])
    encoder: str = Field(examples=["htm-1"])
    dimensions: int
    model: str | None
    images: int
    created_at: datetime


class CollectionList(Reply):
    collections: list[CollectionInfo]


class ImageInfo(Reply):
    id: str = Field(examples=["buses/301.jpg"])
    image: ImageSize
    metadata: Metadata
    detections: list[Detection]
    """What the collection's model found."""
    thumbnail_url: str
    image_url: str
    """Upright and in a format that browsers show. A large image is reduced."""
    original_url: str


class ImagePage(Reply):
    images: list[ImageInfo]
    total: int
    """How many images match, on all pages."""


class ImageQuery(Page):
    label: list[str] = Field([], max_length=MAX_FILTERS)
    """Only images in which the collection's model found each of these."""
    where: list[Annotated[str, Field(pattern=":")]] = Field([], max_length=MAX_FILTERS)
    """Only images whose metadata has each of these, as `key:value`. Nested keys are joined with dots."""


class SearchQuery(ImageQuery):
    limit: Annotated[int, Field(ge=1, le=1000)] = 20
    id: str | None = None
    """Search by this stored image, instead of sending one."""
    region: Region | None = None
    """Search by `x0,y0,x1,y1` of the image."""
    min_score: FiniteFloat | None = None


class Match(ImageInfo):
    score: float = Field(examples=[0.91])
    """Cosine similarity; 1 is the same."""
    box: Box | None
    """The matching object, or null where the whole image matched."""


class SearchResult(Reply):
    results: list[Match]
