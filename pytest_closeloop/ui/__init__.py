"""Prints all that a person sees. This is the only package that imports rich.

Start at `terminal`, through which all output passes, then read `summary`.

- During a session: `live` shows progress, and `review` asks the user.
- Results: `summary` and `markdown` show a session, `log` its journal, `explanation` the result of
  `--closeloop-explain`, and `assessment` that of `closeloop verify`.
- Shared by these: `wording` has the common phrases, `parsed_diff` takes a diff's text apart, and
  `diff` prints it.
"""
