"""Files, with no torch and no mathematics: reading containers of arrays, and writing outputs."""
