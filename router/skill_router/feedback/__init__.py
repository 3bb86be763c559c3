"""Measuring a catalog, finding what to fix in it, and learning from its use."""
