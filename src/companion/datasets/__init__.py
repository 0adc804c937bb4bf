"""Data sets: one file a source, a catalogue of them, and the sampler that biases any of them."""
