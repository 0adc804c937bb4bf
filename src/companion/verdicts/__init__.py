"""The claims of both papers, each with the rule that turns our runs into a verdict."""
