"""Sandboxes inside a task's own container image."""

CONTROL_SOCKET = "control"  # its name in the folder that the host mounts
