"""What runs in the hub's children: a job's identities, and what they may do."""
