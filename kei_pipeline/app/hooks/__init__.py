"""Check what a coding agent does while it works.

`handler` answers one event. Every event starts a new process, and most find nothing, so the time
goes to imports. The modules here are therefore of two kinds:

- `events`, `root`, `workspace`, `index`, `session`, `run` and `handler` are always loaded. They
  import nothing slow at the top: no click, store, settings, `dataclasses` or `pathlib`.
- The others are imported when an event needs them.
"""
