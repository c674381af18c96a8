"""Saltern's library: plain Python under the loader modules. It never touches a Salt dunder."""
