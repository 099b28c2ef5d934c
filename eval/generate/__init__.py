"""Making tasks: from a repository's history, from planted bugs, and from public benchmarks."""
