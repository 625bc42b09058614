"""A language model as a fixer: its conversation, its prompts and its replies."""
