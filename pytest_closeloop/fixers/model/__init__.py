"""A language model as a fixer: its endpoint, its prompts and its replies."""
