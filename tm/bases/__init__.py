"""The Takenaka-Malmquist functions and their relatives, for poles that are given."""
