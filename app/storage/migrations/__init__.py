"""The schema's versions. Alembic is imported only when there is something to migrate."""

from pathlib import Path

import sqlalchemy as sa

from foveate.app.storage.files import Files
from foveate.core.errors import Conflict

HEAD = "0002"
VERSION_TABLE = "foveate_schema"


def is_current(connection: sa.Connection) -> bool:
    """Whether the schema is this release's. One from a later release is refused."""
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return False
    version = connection.scalar(sa.select(sa.column("version_num")).select_from(sa.table(VERSION_TABLE)))
    if version is not None and version > HEAD:
        raise Conflict(
            f"The database has schema {version}, and this release reads up to {HEAD}. Upgrade Foveate."
        )
    return bool(version == HEAD)


def upgrade(connection: sa.Connection, files: Files) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "files": files})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, HEAD)
