"""The pillar engine: loading, caching, errors and origins, under one module per dialect."""

from saltern.pillar.errors import PillarError
from saltern.pillar.request import Request

__all__ = ["PillarError", "Request"]
