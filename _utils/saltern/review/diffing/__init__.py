"""`diff`: what a merge would change for each minion."""
