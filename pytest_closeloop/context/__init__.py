"""What the fixer is shown: suspects, the failure and answers to look-ups."""
