"""What was served before, and going back to it."""
