"""A file as plain text. See docs/tower.md."""

from typing import Any

from saltern.pillar.tower import renderers


def render(source: Any, saltenv: str = "base", sls: str = "", **options: Any) -> Any:
    """Return the text without its shebang; `strip` trims it and `key` nests it.

    .. code-block:: text

        #!text strip key=motd:body
        Welcome.
    """
    text = source if isinstance(source, str) else source.read()
    return renderers.text(text, options.get("argline"), options.get("key"))
