"""Errors whose messages are meant for users."""


class ExtractionError(ValueError):
    """A note or lexicon that cannot be read.

    The message says what to do, and holds no patient's text or identifier.
    """
