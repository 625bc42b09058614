"""Who proposes: a model, the built-in rules and search, or an earlier session."""
