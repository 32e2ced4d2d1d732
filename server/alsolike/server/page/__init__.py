"""The read-only page of `serve --page`."""
