"""Values as a document of format 1 holds them."""

from datetime import datetime

from agent_dispatch.store.port import Document


def moment(value: datetime | str) -> datetime:
    """Firestore gives a time as a time, while SQLite and backups give it as text."""
    return value if isinstance(value, datetime) else datetime.fromisoformat(value)


def take(document: Document, *names: str, **renamed: str) -> Document:
    """Takes the fields that it has out of the document. `new="old"` takes the field `old` under the name `new`."""
    old_names = dict(zip(names, names, strict=True)) | renamed
    return {new: document.pop(old) for new, old in old_names.items() if old in document}
