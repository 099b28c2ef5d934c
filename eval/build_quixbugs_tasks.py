"""The same as `cladewright tasks import quixbugs`. With `--verify`, it checks the tasks twice over."""

if __name__ == "__main__":
    import sys

    sys.dont_write_bytecode = True  # the checkout is never written to
    from _bootstrap import run_cli

    run_cli("tasks", "import", "quixbugs")
