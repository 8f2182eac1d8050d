"""Seeded worlds, and a VLP-16 and an ESR that drive through them."""
