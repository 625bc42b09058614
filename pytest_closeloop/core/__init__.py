"""Holds the helpers that every stage uses. No module here imports a stage.

- Files: `source` parses one file, and `tree` is one version of the whole project. Start with these
  two. `diffing` compares lines, `repository` converts paths, and `ids` takes node ids apart.
- Small edits: `mutations` generates them, at the places that `spans` finds in a file's text.
  `challenge_module` cuts down a module of tests that a model wrote.
- Secrets: `sensitive` recognises them, and `redact` hides them.
- Records that stages share: `assessment`, `diagnosis`, `observations` and `work`. `serialization`
  reads dataclasses back from JSON.
- The rest: `clock` enforces the time limit, `text` shortens and counts, `bytecode` handles `.pyc`
  files, `platforms` covers Windows and macOS, and `no_rewriting` speeds up our imports.

This module is imported before `no_rewriting` takes effect, hence the marker: PYTEST_DONT_REWRITE
"""
