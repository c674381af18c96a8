"""One entry of a mapping, chosen by a grain or a pillar value. See docs/tower.md."""

from typing import Any

from saltern.common.options import unwrap


def render(source: Any, saltenv: str = "base", sls: str = "", **options: Any) -> Any:
    """Return the entry of the first key that matches, as a glob, `grain=` or `pillar=`.

    .. code-block:: yaml

        #!yaml|filter grain=os_family default=Debian key=apache
        Debian: {package: apache2}
        RedHat: {package: httpd}
    """
    from saltern.pillar.tower import renderers

    pillar = (options.get("context") or {}).get("pillar", unwrap(__pillar__))
    return renderers.choose(source, options.get("argline"), unwrap(__grains__), pillar)
