"""The `alsolike` command: options and output."""
