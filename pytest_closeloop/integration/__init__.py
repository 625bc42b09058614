"""The ties to pytest: watching the user's run, finishing it, hooks and reports."""
