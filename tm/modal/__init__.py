"""Resonances: the damped fit with its count chosen by a test, and with standard errors."""
