"""Helpers that know nothing of agents, tasks or runs."""
