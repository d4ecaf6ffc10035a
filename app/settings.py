"""Every setting, each read from a `FOVEATE_*` environment variable. docs/deployment.md explains them."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ByteSize,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from foveate.app.schemas.common import Reference
from foveate.core.errors import InvalidInput, as_sentence

PREFIX = "FOVEATE_"
MB, GB = 2**20, 2**30


def _split(value: object) -> object:
    if isinstance(value, str):
        return [item.rstrip("/").lower() for item in value.replace(",", " ").split()]
    return value


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Size = Annotated[ByteSize, Field(ge=0)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Folder = Path("data")
    models_dir: Folder | None = None
    weights_dir: Folder | None = None
    default_model: Reference | None = None
    database_url: SecretStr | None = None
    storage_url: str | None = None

    api_key: SecretStr | None = None
    read_key: SecretStr | None = None
    allow_no_key: bool = False
    allowed_origins: Names = ()
    allowed_hosts: Names = ()
    public_url: str | None = None
    link_seconds: PositiveInt = 3600

    max_image_bytes: Size = ByteSize(64 * MB)
    max_image_pixels: PositiveInt = 120_000_000
    max_batch_images: PositiveInt = 64
    max_batch_bytes: Size = ByteSize(256 * MB)
    max_zip_bytes: Size = ByteSize(4 * GB)
    max_inflated_bytes: Size = ByteSize(16 * GB)
    max_zip_entries: PositiveInt = 200_000
    max_model_bytes: Size = ByteSize(256 * MB)
    max_json_bytes: Size = ByteSize(MB)
    max_waiting: NonNegativeInt = 32
    max_held_bytes: Size = ByteSize(512 * MB)
    max_held_pixels: PositiveInt = 100_000_000
    max_loaded_models: PositiveInt = 8
    max_vector_bytes: Annotated[ByteSize, Field(gt=0)] = ByteSize(GB)
    min_free_bytes: Size = ByteSize(100 * MB)
    stall_seconds: PositiveFloat = 30
    download_wait_seconds: NonNegativeFloat = 15

    drain_seconds: PositiveInt = 25
    worker_niceness: Annotated[int, Field(ge=0, le=19)] = 10  # a request then gets nine tenths of a core
    worker_timeout_seconds: PositiveFloat = 15
    max_job_attempts: Annotated[int, Field(ge=2)] = 5
    keep_jobs_days: PositiveFloat = 30
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.read_key and (not self.api_key or self.read_key == self.api_key):
            raise ValueError(f"{PREFIX}READ_KEY needs a different {PREFIX}API_KEY beside it")
        if "*" in self.allowed_origins and not self.api_key:
            raise ValueError(f"{PREFIX}ALLOWED_ORIGINS=* lets in every web page, so it needs {PREFIX}API_KEY")
        return self

    @classmethod
    def load(cls, **overrides: Any) -> Self:
        """The settings in the environment, or an error that names the variable to correct."""
        try:
            return cls(**overrides)
        except ValidationError as error:
            first = error.errors()[0]
            raise InvalidInput(
                as_sentence(first, [f"{PREFIX}{n}".upper() for n in first["loc"][:1]])
            ) from None

    @classmethod
    def unknown_variables(cls) -> list[str]:
        """Variables that look like settings but are none: a misspelt key would leave the server open."""
        known = {f"{PREFIX}{name}".upper() for name in cls.model_fields}
        return sorted(name for name in os.environ if name.startswith(PREFIX) and name not in known)
