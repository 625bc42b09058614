"""Who proposes: a model, or the built-in rules and search."""
