"""A command's result for people: described once, then shown in a terminal or as a page."""
