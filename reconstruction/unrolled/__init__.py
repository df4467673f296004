"""The network of the default method: a few data steps, each followed by a small U-Net."""
