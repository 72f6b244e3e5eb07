"""`contextkit run`: a proxy that lives as long as one command, and what points that command at it."""
