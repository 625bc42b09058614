"""Makes and maintains the scratch copy of the project.

Start at `copy`. It copies into a `temp_folder` the files that `inventory` lists, together with the
`neighbours` that the tests need from elsewhere in the repository. `git_view` gives the copy a git
repository of its own. `snapshot` notices files that the user saves meanwhile, and `secrets` feeds
the redactor from the project's files.
"""
