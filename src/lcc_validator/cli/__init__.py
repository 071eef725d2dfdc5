"""The `lcc` command."""
