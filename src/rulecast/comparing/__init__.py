"""Two models on the same rows: who is swapped, what that changes, and which rules are idle."""
