"""What keeps a compile safe: from a minion's claims, from ciphertext and from taking too long."""
