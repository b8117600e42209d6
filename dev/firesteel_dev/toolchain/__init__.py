"""The tools that the commands run, and the libraries and jars that they build."""
