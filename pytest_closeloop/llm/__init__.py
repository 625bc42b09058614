"""Reaches a language model, and accounts for what it costs.

Start at `models`. It opens a `connection` for each model, and sends every request through the
`budget`, with rates from `prices`. A model is one of three things:

- `hook_model`: an object from the user's `pytest_closeloop_model` hook.
- `command`: a program that reads the conversation and prints a reply.
- `endpoint`: an OpenAI-compatible server. `wire` and `stream` hold its formats, `faults` interprets
  its errors, and `discovery` asks it about its models. The HTTP requests go through `sdk`, which
  runs `sdk_process` as a process of its own.
"""
