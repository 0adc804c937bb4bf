"""What a claim is, and the rules and measures by which one is judged."""
