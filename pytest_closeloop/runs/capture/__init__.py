"""This package records what tests do, both in the user's own run and in each child.

It has two pytest plugins. `observer` lives in the process that runs the tests, which may be an
xdist worker, and attaches what it sees to their reports. `recorder` lives in the process that
receives the reports, and turns them into the messages of `runs/protocol.py`.

The observer builds the call map with `tracer`, and a `Failure` with `failures`, `signatures` and
`summaries`. `secrets` finds what must be redacted, and `outside` the files to copy from beyond
pytest's root.

`child/` uses three of these modules too: `tracer` tells project code from the rest and traces
it, `parts` takes a value apart without running its code, and `modules` lists what is imported.
"""
