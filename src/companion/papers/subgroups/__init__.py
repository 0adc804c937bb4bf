"""*Subgroups Matter for Robust Bias Mitigation*."""
