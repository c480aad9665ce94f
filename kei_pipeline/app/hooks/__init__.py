"""Check what a coding agent does while it works.

`dispatch` finds the workspace of an event, and `handler` answers it. Every event starts a new
process, and most find nothing, so the time goes to imports. The modules are therefore of two kinds:

- Those two, and `events`, `root`, `workspace`, `index`, `session` and `run`, are always loaded.
  They import nothing slow at the top: no click, store, settings, `dataclasses` or `pathlib`.
- The others are imported when an event needs them.
"""
