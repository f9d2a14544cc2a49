"""Fits a request to what its target can do. These speak only the canonical model, so every dialect gets them."""
