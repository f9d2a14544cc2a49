"""The dashboard: static files, and the API that they read."""
