"""From a proposal to a patch, changing no byte outside the edit."""
