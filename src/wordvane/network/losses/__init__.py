"""How the target is scored. Every loss works with every architecture."""
