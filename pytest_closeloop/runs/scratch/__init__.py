"""The scratch copy of the project."""
