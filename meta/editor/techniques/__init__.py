"""Supplied techniques. Each other file here is a worked example of the contract, to append to a genome.

`subagent.py` goes at the end of tools.py, and the others at the end of context.py.
"""
