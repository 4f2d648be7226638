"""Long recordings, decomposed in overlapping windows."""
