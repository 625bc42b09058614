"""Finds out why tests fail, beyond the faulty function: a commit, an upgrade, a file, another test.

Each finder is a function that takes some failures and a `scene.Scene`, and yields `Clue`s. A clue
goes to the model's brief, to `--closeloop-explain` and to the summary, and may add suspects.
Start reading at `finders`, which lists them.

| Module | Finds |
|---|---|
| `history` | The first bad commit, by the search in `bisection`. `commits` reads git for it. |
| `order` | The earlier test after which a test fails. |
| `chance` | How often a flaky test fails, or the hash seed that decides it. |
| `upgrades` | The imports that an installed package no longer serves. |
| `namesakes` | Where a missing name may have gone. |
| `files` | The templates, queries and other files that the code read, and Django's settings. |
| `remarks` | The failing tests' warnings, and Python's "Did you mean". |
"""
