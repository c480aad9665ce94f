"""Detect drift: a change that is in a different part of the project than its message says.

The reef (`reef.json`) is a map of the project's areas, which are called lanes. A change is in lane
if its message and its files point to the same lane, and off lane if they do not. No model is used.

- `reef.py` reads the reef, and `proposal.py` creates one for a repository.
- `placement.py` finds the lanes of a message and of its changes.
- `detection.py` adds the rules and decisions of those lanes to a check.
"""
