"""Test errors of SAFDNO, its variants and FNO on generated data."""
