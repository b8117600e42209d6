"""The benchmark of the text plug-in."""
