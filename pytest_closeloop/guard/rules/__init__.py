"""One small rule per way of gaming the tests. docs/guard.md lists what each cannot see."""
