"""The command line: read files, call a library layer, write results and pictures."""
