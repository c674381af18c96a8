"""The master's side: which parents it trusts, and the keys of their identities."""
