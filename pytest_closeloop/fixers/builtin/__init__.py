"""Holds the fixers that need no model.

`rules` cures slips that the error itself identifies, such as a missing import. `search` tries many
single edits, which `mutations` generates, until the tests pass. Both use `spans` to find a syntax
node in a file's text. Start at `take_turn` in `rules` or `search`.
"""
