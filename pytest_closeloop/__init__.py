"""pytest-closeloop is a pytest plugin that turns failing tests into a verified patch.

There are three ways in: `plugin` for `pytest --closeloop`, `cli` for the `closeloop` command, and
`api` for Python callers. `hookspecs` lists the hooks. The data that passes between stages is
defined in `settings`, `records`, `patches` and `events`. To follow a session, start at `plugin`,
then read `integration/user_run` and `loop/controller`. docs/architecture.md has a glossary.

pytest imports this module on every run, so it imports nothing. The next word tells pytest not to
rewrite its assertions: PYTEST_DONT_REWRITE
"""
