"""Genome: the one tool that a genome must have. No model is called, so it is never used."""


def wait() -> str:
    """Do nothing."""
    return ""
