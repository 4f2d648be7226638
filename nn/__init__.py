"""The neural operator, its data and its training, in PyTorch."""
