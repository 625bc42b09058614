"""Parses the forms that an edit can take in a reply, other than a block of definitions.

`markers` reads SEARCH and REPLACE, `diffs` reads diffs, and `commands` reads DELETE and MOVE.
`replies` calls each at the line where its form starts. All raise `defect.Defect` for an edit that
is damaged.
"""
