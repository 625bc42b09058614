"""What a person sees. The only user of rich."""
