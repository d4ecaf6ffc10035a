"""The service under load and at scale. Each module runs with `python -m`; docs/deployment.md lists them."""
