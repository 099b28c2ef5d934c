"""The trusted half of the agent: it serves a sandboxed guest, and calls and pays for the model."""
