"""The same as `cladewright smoke`."""

if __name__ == "__main__":
    import sys

    sys.dont_write_bytecode = True  # the checkout is never written to
    from _bootstrap import run_cli

    run_cli("smoke")
