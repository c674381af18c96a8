"""A file as plain text. See docs/tower.md."""

from typing import Any


def render(source: Any, saltenv: str = "base", sls: str = "", **options: Any) -> Any:
    """Return the text without its shebang; `strip` trims it and `key` nests it.

    .. code-block:: text

        #!text strip key=motd:body
        Welcome.
    """
    from saltern.pillar.tower import renderers

    text = source if isinstance(source, str) else source.read()
    return renderers.text(text, options.get("argline"), options.get("key"))
