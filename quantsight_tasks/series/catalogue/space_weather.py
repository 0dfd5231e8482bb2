from quantsight_tasks.errors import UserError

COLUMNS = 28
SUNSPOTS = 24


def without_sunspots(content: bytes) -> bytes:
    """Return the file with a gap for each sunspot number, since those are under CC BY-NC."""
    lines = content.splitlines()
    comments = [line for line in lines if line.startswith(b"#")]
    rows = [line.split() for line in lines if line.strip() and not line.startswith(b"#")]
    is_headed = any(line.split()[SUNSPOTS : SUNSPOTS + 1] == [b"SN"] for line in comments)
    if not is_headed or any(len(row) != COLUMNS for row in rows):
        raise UserError("its columns have changed, so its sunspot numbers can't be taken out")
    kept = [b" ".join([*row[:SUNSPOTS], b"-1", *row[SUNSPOTS + 1 :]]) for row in rows]
    return b"\n".join([*comments, b"# The sunspot numbers (SN) were taken out.", *kept, b""])
