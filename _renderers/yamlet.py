"""YAML with `!include` and `!read`. See docs/tower.md."""

from typing import Any


def render(source: Any, saltenv: str = "base", sls: str = "", **options: Any) -> Any:
    """Parse YAML in which tags pull in other files, relative to this one.

    .. code-block:: yaml

        #!jinja|yamlet
        nginx:
          config: !include files/nginx.conf
          certificate: !read files/site.der
    """
    from saltern.pillar.tower import salt_renderer

    text = source if isinstance(source, str) else source.read()
    path, renderers = options.get("tmplpath"), options.get("renderers")
    return salt_renderer.yamlet(text, path, renderers, options.get("context"))
