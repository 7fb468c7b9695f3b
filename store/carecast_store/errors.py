"""Errors whose messages are meant for users."""


class InputError(ValueError):
    """A file, setting or request that cannot be used.

    The message says what to do, and holds no patient's text or identifier.
    """
