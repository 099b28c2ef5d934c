"""The trust boundary.

    host -> fork server (has no keys) -> supervisor (one per sandbox: confines, limits, cleans up) -> guest

The fork server imports Python's and pytest's modules once, so that a sandbox costs a fork and not a start-up.
"""
