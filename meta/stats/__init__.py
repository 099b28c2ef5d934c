"""The statistics behind a verdict, as pure functions."""
