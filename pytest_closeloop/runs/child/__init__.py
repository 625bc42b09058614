"""Code that runs inside a child pytest process. It observes; the parent judges."""
