"""Guards: exact tests for rules, from `guards.toml` or derived from a rule's own wording."""
