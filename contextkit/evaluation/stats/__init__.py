"""What contextkit saved or lost on real requests, from the ledger."""
