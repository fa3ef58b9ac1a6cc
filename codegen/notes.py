"""Things the user should know that are not failures."""

import logging

LOGGER = logging.getLogger("ancgen")


def note(text: str) -> None:
    """Commands print it on stderr and add it to their JSON; programs get it from the `ancgen` logger."""
    LOGGER.warning("%s", text)
