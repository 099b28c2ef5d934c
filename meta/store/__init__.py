"""What a run keeps on disk: its folder, ledger, archive and agents."""
