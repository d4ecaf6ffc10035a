"""Long work, run durably by a worker process."""
