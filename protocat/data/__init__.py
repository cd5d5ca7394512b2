"""Clips and embeddings as tables, the episodes drawn from them, and noise added to them."""
