"""The service, its jobs and its command line."""
