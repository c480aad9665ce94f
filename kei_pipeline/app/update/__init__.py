"""Copy shared rulebooks into a workspace (`kei update`)."""
