"""The loop repairs failures: it chooses a group, asks its fixer, judges the answer and records it.

Start reading at `controller`, and then `state`. The controller's helpers are:

- `groups` (whose turn it is), `regrouping` (new groups after a fix), `lineup` (which fixers a group
  gets) and `stopping` (when a fixer has had its chance), for choosing;
- `surroundings` (the evidence for a brief), for asking;
- `turns` (a reply's actions), `attempts` (from a proposal to a verdict) and `drafts`, for judging;
- `last_run` (confirming fixes, or taking one back), for recording;
- `challenging` (asking for challenge tests) and `mending` (answering them), after the last run.

`session` sets all this up and saves each state through `result` and `unfixed`. At the end,
`clue_notes` adds what the finders learnt. `announcer` passes events on. `explaining` runs only the
first steps, for `--closeloop-explain`.
"""
