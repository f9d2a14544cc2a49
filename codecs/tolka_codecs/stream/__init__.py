"""The grammar of events: making them in a legal order, and folding them into a reply."""
