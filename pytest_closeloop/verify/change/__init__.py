"""Judges a change that someone else made, for `closeloop verify`.

Unlike a fixer's patch, such a change may alter the tests too. So `sides` splits it in two, and
`side_runs` runs three of the four combinations of the halves:

    now         the new tests on the new source: the whole suite, as the user's pytest runs it
    as written  the old tests on the new source, where that can differ from `now`
    before      the old tests on the old source, where that can differ from `as written`

`outcomes` reads each test's fate from those three, with `mirrors`. `gaps` says which results the
scratch copy cannot vouch for. `tally`, `plain_pytest` and `guarding` write what follows into a
`report`. The fourth combination, the new tests on the old source, shows `guarding` which tests
needed the change. `assess` puts these steps in order; start reading there.
"""
