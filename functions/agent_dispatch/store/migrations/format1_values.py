"""Values as a document of format 1 holds them."""

from datetime import datetime


def moment(value: datetime | str) -> datetime:
    """Firestore gives a time as a time, while SQLite and backups give it as text."""
    return value if isinstance(value, datetime) else datetime.fromisoformat(value)
