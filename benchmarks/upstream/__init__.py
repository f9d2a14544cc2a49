"""A fake provider that speaks every dialect and costs next to nothing."""
