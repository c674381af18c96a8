"""Declare where code runs, and refuse it elsewhere. The manual is docs/platforms.md."""

from .functions import declare, platforms
from .header import Header, HeaderError, parse_header, read_header
from .rules import (
    STATUS,
    DeclarationError,
    InvalidPlatform,
    Minion,
    declared_by,
    refusal_message,
    refused_state,
)

__all__ = [
    "STATUS",
    "DeclarationError",
    "Header",
    "HeaderError",
    "InvalidPlatform",
    "Minion",
    "declare",
    "declared_by",
    "parse_header",
    "platforms",
    "read_header",
    "refusal_message",
    "refused_state",
]
