"""A link as a detector meets it: bases, operators, what it may know, and its preparation."""
