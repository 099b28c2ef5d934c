"""Sandboxes inside a task's own container image."""
