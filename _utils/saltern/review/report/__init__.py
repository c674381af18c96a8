"""The answers as text for a terminal, and as Markdown for a merge request."""
