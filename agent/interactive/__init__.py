"""Work in the user's own folder: what the REPL and `solve` do, apart from printing."""
