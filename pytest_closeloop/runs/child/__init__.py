"""This package runs inside a child pytest process. A child observes, and the parent judges.

`boot/` starts the process and redirects its imports to the scratch copy. `waiting` waits for the
job (see `runs/protocol.py`). `plugin` then registers the plugins of `capture/` and those that the
job needs:

| Module | Is there to |
|---|---|
| `narrow` | Run only the job's tests. |
| `reach` | Note what the tests use from outside the copy. |
| `django_support` | Keep the run away from Django's kept test database. |
| `calls` | Record arguments and results, for a brief. |
| `lines` | Note which changed lines each test runs. |
| `imports` | Try imports from installed packages, and list the patched modules that were loaded. |
| `watch` | Note opened files and replaced framework objects, for the guard. |
| `trials` | Run invented inputs, for the comparison of old and new code. |
| `screen` | Try mutants, which `swap` puts into the running process. |
| `challenge` | Run the challenge tests that a model wrote. |

`trials` has two sources of inputs, `altered_tests` and `altered_calls`. Both take their values
from `nearby`, and copy and describe them with `values`.

The last three run what nobody has read, so they replace pytest's loop (`forked`) and work in
contained forks (`containment`, `linux`). `read_settings` is a process of its own, with no job.
"""
