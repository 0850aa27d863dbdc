"""Rules that vote with weights."""
