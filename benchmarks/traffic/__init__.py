"""What is sent to a gateway, and what must come back."""
