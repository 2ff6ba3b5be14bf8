"""The cells of every list. They are segments, which have no markup, and their text goes through `one_line`."""

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style

from ...config.text import one_line

Line = list[Segment]


def cell(text: str, width: int, style: str = "none") -> Segment:
    """Exactly `width` columns, and one of space."""
    width = max(width, 1)
    text = one_line(text, width)
    if cell_len(text) > width:
        text = set_cell_size(text, width - 1) + "…"
    return Segment(set_cell_size(text, width + 1), Style.parse(style))


def clickable(segment: Segment, action: str) -> Segment:
    """`action` names one of the dashboard's actions, and is never made from untrusted text."""
    return Segment(segment.text, (segment.style or Style()) + Style(meta={"action": action}))
