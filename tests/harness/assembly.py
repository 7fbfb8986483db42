"""Programs from assembly text."""

from harness.command import succeed


def assembled(folder, source, *flags, tiles=1):
    """Returns the executable's path. Its source is test.s."""
    (folder / "test.s").write_text(source)
    succeed("asm", folder / "test.s", "-o", folder / "test.ipux", "--tiles", tiles, *flags)
    return folder / "test.ipux"


def line_of(source, text):
    """As reports give it, for the one line that has `text`."""
    (number,) = [i + 1 for i, line in enumerate(source.splitlines()) if text in line]
    return f"test.s:{number}"
