"""Failures that reach the user as a message and an exit status, without a traceback."""


class UsageError(Exception):
    """A bad call, configuration or input file. The exit status is 2."""


class RunError(Exception):
    """A failure at run time. The exit status is 1."""
