"""Errors whose messages are meant for users."""


class StudyError(ValueError):
    """A study, table or model that cannot be analysed.

    The message says what to do, and holds no patient's text or identifier.
    """

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this in place of the traceback."""
        return [f"{type(self).__name__}: {self}"]
