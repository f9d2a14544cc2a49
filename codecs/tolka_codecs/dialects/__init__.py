"""One folder for each dialect, and the few mappings that several share."""
