"""Why this value, what would change, and is it safe to merge. The manual is docs/review.md."""
