"""Read the shared rulebooks that `kei update` has copied into the workspace."""
