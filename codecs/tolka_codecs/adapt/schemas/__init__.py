"""Work on JSON schemas. Each result is computed once from the schema's text, and kept in a bounded cache."""
