"""*A Primer on Causal and Statistical Dataset Biases for Fair and Robust Image Analysis*."""
