"""What a render may read, and the record of what it did read, which lets minions share it."""
