from tests.service import api, backend, cluster, open_api, open_installation

__all__ = ["api", "backend", "cluster", "open_api", "open_installation"]
