"""Writing an artifact to the operator's disk."""

from pathlib import Path
from tempfile import TemporaryDirectory

from signalbox.errors import Problem
from tickets.models.tables import Artifact


def save_artifact(artifact: Artifact, folder: Path) -> Path:
    """Whole or not at all, and never over another file: a model chose the name."""
    path = folder.expanduser().absolute() / artifact.name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() or path.exists():
            if path.is_file() and path.stat().st_size == artifact.size and path.read_bytes() == artifact.content:
                return path
            raise Problem(f"{path} exists and is different; move it, or choose another folder")
        with TemporaryDirectory(dir=path.parent, prefix=".signalbox-") as drafts:
            draft = Path(drafts, "draft")
            draft.write_bytes(artifact.content)
            draft.replace(path)
    except OSError as error:
        raise Problem(f"cannot write {path}: {error.strerror}; choose another folder") from None
    return path
