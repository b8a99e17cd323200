"""Systems small enough to list every state, where mixing can be computed instead of estimated."""
