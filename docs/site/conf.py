"""Sphinx settings for `make docs`. The source is the whole repository, so links work in both."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "rulecast"
root_doc = "README"
include_patterns = ["*.md", "docs/**", "examples/**"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "generating"]

myst_heading_anchors = 4
smartquotes_action = "D"  # Dashes only: quotes are often code.
default_role = "literal"
autodoc_typehints = "none"  # The docstrings give the types.
autodoc_member_order = "bysource"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_extra_path = ["index.html"]
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = False
html_show_search_summary = False  # A browser fetches no summaries from files on disk.
