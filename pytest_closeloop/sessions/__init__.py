"""What outlives a run: the journal, saved patches, apply and revert, memory."""
