"""The time of every interface, by the catalog's size and language."""
