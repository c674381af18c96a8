from support.importing import move, new_site  # noqa: F401
