"""Virtual machines: making them, their power, their hardware and their place."""
