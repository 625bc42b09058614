- id: closeloop-verify
  name: closeloop verify
  description: Refuses a change that breaks tests, or that gets past a failing one by a trick.
  entry: closeloop verify --staged
  language: system  # The tests need the project's own environment.
  pass_filenames: false
  always_run: true
