"""Alembic runs this file. It migrates inside the caller's transaction, so a kill leaves no half schema."""

from alembic import context

from foveate.app.storage.migrations import VERSION_TABLE

if hasattr(context, "config"):  # not when it is merely imported
    context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
    context.run_migrations()
