"""Declare where code runs, and refuse it elsewhere. The manual is docs/platforms.md."""

from saltern.platforms.functions import declare, declared_by, platforms
from saltern.platforms.header import Header, HeaderError, parse_header
from saltern.platforms.rules import (
    STATUS,
    DeclarationError,
    InvalidPlatform,
    Minion,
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
    "refusal_message",
    "refused_state",
]
