"""Passing a sandbox's file descriptors from the host to the process that starts it."""

import socket


def send(control: socket.socket, handles: list[int]) -> None:
    """Send them, and wait until they have arrived. macOS can lose a socket that is closed on its way."""
    socket.send_fds(control, [b"."], handles)
    if not control.recv(1):
        raise ConnectionResetError


def receive(control: socket.socket) -> list[int]:
    """Return the supervisor's socket, the guest's socket and the log, or nothing if the host has gone."""
    handles = socket.recv_fds(control, 1, 3)[1]
    if handles:
        control.send(b".")
    return handles
