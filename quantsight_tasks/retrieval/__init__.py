"""Dated articles, and the Chroma index that searches them up to a cutoff."""
