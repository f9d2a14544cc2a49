"""Takes a canonical request to a target that can serve it. The server and the library both go through here."""
