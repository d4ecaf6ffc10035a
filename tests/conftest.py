from tests.hub import hub, tiny_common

__all__ = ["hub", "tiny_common"]
