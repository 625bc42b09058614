"""Decides what a fixer is shown: groups of failures, their suspects, briefs and look-ups.

Start reading at `evidence`, which holds what is known about the project, then at `suspects` and
`brief`. Code is named by its target: `path::Qualified.name`, or a path alone for a whole file.
Every `size` and `room` is a number of characters.

- Finding the fault: `grouping` groups the failures and `suspects` ranks definitions for a group,
  with the help of `mentions`, `related` and `words`. `causes` sums up a group for a person.
- Writing a brief: `brief` joins the sections that come from `failures`, `changes`, `imports`,
  `packing` and `overview`. `short` writes the brief for a small model.
- Answering look-ups: `lookups` answers FIND and TRACE, and `reading` answers READ.
- Shared by these: `excerpts` renders code, `values` renders recorded calls, `references` resolves
  names, `missing` recognises errors about a missing name, and `installed` reads libraries.
"""
