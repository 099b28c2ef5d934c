"""The agent. The files here and in editing/ run inside the sandbox; the other folders are trusted."""
