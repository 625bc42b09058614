"""Checks, without a model, that a patch fixes the code and does not game the tests.

Start at `inspection`, which runs the checks, then read `case` and one module in `rules/`.
docs/guard.md describes the checks for users.

- Checks outside the rules: `frozen` refuses changes to tests and settings, with the help of `roles`
  and `doctests`. `hazards` keeps code that deletes files, for example, from being run.
- What a rule is: `rule` defines its form, and `sample` the project that its examples patch.
- What a rule looks at: a `case` holds the patch and the failures, `edit` compares one file's old
  and new syntax, and `names` resolves aliases and constant expressions.
- Larger analyses for rules: `provenance` traces new constants, and `behaviour` compares runs of the
  old and the new code. `differences` puts those runs into words, as evidence.
"""
