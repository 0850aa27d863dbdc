"""A proven floor under each rule's precision. docs/floor.md has the theorem and its proof."""
