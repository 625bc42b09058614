"""Reads someone else's change, from git or from a patch file. Neither is altered.

`from_git` and `from_patch` each return a `change.Change`.
"""
