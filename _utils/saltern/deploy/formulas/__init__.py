"""The formulas that a commit pins in `formulas/`, and how their files join its states."""
