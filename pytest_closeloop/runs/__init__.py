"""Runs pytest and records what the tests did.

Start at `workspace`, which makes the scratch copy (`scratch/`) and a `runner`. The runner sends a
job to a child and collects its messages, both defined in `protocol`, into the run of `results`.

- Starting and stopping a child: `command` builds its command line, `processes` starts and ends it,
  and `memory` measures it.
- Inside pytest: `child/` runs only in a child. `capture/` records results and calls, there and in
  the user's own run.
- Other programs: `git` asks about the repository, `changes/` reads someone's change from it,
  `model_command` runs the user's model, and `typed_command` works out how pytest would run.
"""
