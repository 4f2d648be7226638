"""What a decomposition gives back, and the file that stores it."""
