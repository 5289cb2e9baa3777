"""A picture that was attached to an issue or one of its comments."""

from dataclasses import dataclass, field

MAX_SCREENSHOTS = 5
MAX_SCREENSHOT_BYTES = 5_000_000


@dataclass(frozen=True)
class Screenshot:
    #: The UUID in its address on GitHub.
    id: str
    #: None for the issue's own body.
    comment_id: int | None = None
    #: Once it has been fetched, and once its provider has it.
    content: bytes = field(default=b"", repr=False)
    media_type: str = ""
    url: str = ""
