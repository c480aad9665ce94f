"""`kei hook`: read an event from a coding client, and print the reply in that client's format."""
