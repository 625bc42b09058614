"""Holds one module for each way of gaming the tests. docs/guard.md lists what each cannot see.

A module defines `RULE` (see `guard/rule.py`), and is found by its file name. Its function `static`
reads the patch before it runs, and `dynamic` judges what was observed once the tests passed. The
examples at the foot of a module show what it catches. `silence_checks` is a short one to read
first.
"""
