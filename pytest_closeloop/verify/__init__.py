"""The referee runs the tests and gives a patch its verdict. It does not know who wrote the patch.

Start reading at `verifier.Verifier`, which has six jobs:

1. Learn how the tests end with no patch: `baseline`, `reproduce`, `incurable` and `strays`. The
   result is a `state.SuiteState`.
2. Judge one patch. `cascade` takes a `candidate` through the stages, which are `affected` (the
   tests to run), `regressions`, `checks`, `causation`, `migrations`, `dynamic_guard` (with
   `old_and_new`) and at last `conclusion`. `headway` notices a patch that cures nothing but gets
   a test further.
3. Confirm several fixes with one run of the whole selection: `last_run`.
4. Judge someone else's change, for `closeloop verify`: the package `change`.
5. Run the tests that a model wrote to challenge a patch: `challenge`.
6. Find what the tests do not show of a patch: `untested`, with `changed_lines`.

Every test run, even a first one, goes through `reruns`, which sets its time limit. Results are read
with `comparison`. `paired` settles whether a fixer's patch is to blame for a result.
"""
