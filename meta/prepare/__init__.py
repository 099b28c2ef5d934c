"""What a search does before it follows its policy: the baseline, candidates, and evidence for edits."""
