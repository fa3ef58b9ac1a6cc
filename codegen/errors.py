"""The one exception that users are meant to see."""


class AncgenError(Exception):
    """A failure whose message names the cause and the remedy."""
