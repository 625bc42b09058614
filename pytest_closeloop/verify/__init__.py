"""The referee: reproduces failures, and gives a candidate its verdict. See `verifier`."""
