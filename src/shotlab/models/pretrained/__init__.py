"""Networks that were trained elsewhere, and stay frozen."""
