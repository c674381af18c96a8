"""What is under review: a tree of files, a merge of two, and the minions to ask about."""
