"""The master's side: which parents it trusts, and the keys that they ask for."""
