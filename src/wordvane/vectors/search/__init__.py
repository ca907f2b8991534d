"""Nearest neighbours by cosine: exact, and approximate through faiss."""
