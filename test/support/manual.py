"""Examples from the manual, so that tests run what readers copy."""

import re

from support import REPO


def examples(page, heading):
    """The fenced blocks between a heading of the page and the next heading."""
    blocks, inside = [], False
    pieces = re.finditer(
        r"^```\w*\n(.*?)^```$|^#+ ([^\n]*)$", (REPO / page).read_text(), re.M | re.S
    )
    for piece in pieces:
        if piece[2] is not None:
            inside = piece[2] == heading
        elif inside:
            blocks.append(piece[1])
    assert blocks, f"{page} has no example under {heading!r}"
    return blocks
