"""The statements of the paper as executable checks."""
