"""Turns a fixer's proposal into a patch that changes no byte outside the edits.

Start reading at `patching.make_patch`. It has `files` apply the edits one after another, and then
checks the result. An edit that cannot be made raises `EditError`, with a message for the model.

A search and replace, or a hunk of a diff, is handled by `replace`. A block of Python code goes
through four steps, of which `merging` drives the last two:

- `pieces` cuts the block into its statements.
- `blocks` decides the file and scope of each. `usage` tells which are only examples.
- `planner` writes a `plan`. It asks `matching` which old statement a piece replaces, `omissions`
  what stays although the reply left it out, and `placement` where new code goes. Imports are added
  afterwards, by `imports` and `import_names`.
- `engine` carries out the plan: through libcst in `transform`, or else by lines in `fallback`. Both
  indent the new code with `layout`.

All of this works on text with plain line feeds, which `splicing` puts back into the file's own
bytes. `elision` refuses placeholders such as `# ... rest unchanged`, and `marks` restores
typographic characters that a model retyped as plain ones.
"""
