"""The HTTP service: its API, and the access control that the pages share."""
