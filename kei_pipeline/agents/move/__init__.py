"""Move sections out of always-loaded rule files, to path-scoped rules and skills."""
