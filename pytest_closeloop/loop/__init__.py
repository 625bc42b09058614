"""The controller: budgets, progress, strategy and escalation."""
