"""Connects the loop and the verifier to pytest and to the command line.

- `pytest --closeloop`: start at `user_run`, which watches the user's run. `invocation` records
  how pytest was run, and `hooks` calls the user's hooks. `after_run` starts the session, applies
  the patch, sets the exit status and has `reports` write the report files.
- `closeloop verify`: `verify_command` parses the command line, `base_settings` chooses the
  settings, and `verifying` has the change judged. `verify_challenge` adds challenge tests.
- Coding agents: the package `agents` answers their hooks, and installs them.
- `closeloop doctor`: `doctor` prints the settings and tries the model.
"""
