"""The forms of an edit in a reply, other than a block of definitions. One module reads each."""
