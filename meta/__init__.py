"""One run of evolution, from its settings to its verdict. Start reading at evolve.py."""
