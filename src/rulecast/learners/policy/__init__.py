"""Rules for one class that are chosen together, for a budget, a recall, a precision or a gain."""
