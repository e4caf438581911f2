import pytest
from tmux_window import Window


@pytest.fixture
def window(open_folder):
    """A socket's path must be short, which pytest's own folders are not."""
    opened = Window(open_folder / "tmux")
    yield opened
    opened.close()
