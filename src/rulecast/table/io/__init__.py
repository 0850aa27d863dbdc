"""Readers and writers of files. `table.files` is the way in."""
