"""The learners: a rule set, a rule list, and subgroups."""
