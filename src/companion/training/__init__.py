"""The one training loop, with its models, inputs and recipes."""
