import re


def slugify(title: str) -> str:
    words = re.findall("[a-z0-9]+", title.lower())
    if not words:
        raise ValueError("the title has no word")
    return "-".join(words)
