"""Guards: exact tests for rules.

A guard is either written in `guards.toml` (`config`, `binding`) or derived from the wording of a
rule (`derive`). `refresh` keeps both kinds in the store. `loading` reads them from it, and
`guard_set` runs them on texts (`text_matching`) and on commands and file changes
(`action_matching`).
"""
