"""Files and data frames to typed, binned columns."""
