"""Saves sessions, and applies or reverts their fixes later.

Start at `result`, which defines what is saved, and `store`, which keeps it on disk.

- `journal` records a session's events as they happen.
- `steps` and `hunks` turn a patch into edits that still fit after a file has changed elsewhere.
- `apply` writes those edits to the user's files. It relies on `transaction` to change all files or
  none, which in turn uses `files` and `lock`.
- `memory` reads earlier sessions, so that their fixes, drafts and misses are not paid for twice.
"""
