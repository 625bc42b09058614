"""Holds the fixers that need no model.

`rules` cures slips that the error itself identifies, such as a missing import. `search` tries many
single edits, which `core.mutations` generates, until the tests pass.
Start at `take_turn` in `rules` or `search`.
"""
