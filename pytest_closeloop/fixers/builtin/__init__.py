"""The model-free fixer: rules for certain slips, and a search over single edits."""
