"""The repair loop: its controller, its state, groups of failures, and when to stop."""
