"""A message's wording may change; the key, file, line or value that it names may not."""

import re


def assert_names(message, *causes):
    """Each cause stands whole in the message: 16 is not found in 160, nor in 0.16."""
    for cause in causes:
        whole = rf"(?<![\w.]){re.escape(str(cause))}(?!\w|\.\d)"
        assert re.search(whole, message), f"{cause} is not named in: {message}"
