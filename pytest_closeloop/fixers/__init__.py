"""Holds the fixers, which propose edits and never judge them.

Start at `protocol`: it defines the task that a fixer gets and the actions that it answers with. A
group of failures meets the fixers in this order, so that the free ones go first:

- `recall` offers the patches that earlier sessions saved.
- `builtin` has rules for certain slips, and a search over single edits.
- `model` asks a language model.

`progress` tells whether a model's attempts are getting anywhere.
"""
