"""Genome: no tools, since no model is called."""
