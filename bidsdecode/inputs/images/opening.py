"""Opens an image, and turns whatever a damaged one raises into one clear error."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
from isal import isal_zlib

from bidsdecode.errors import DataError
from bidsdecode.runtime.files import require

_DAMAGE: tuple[Any, ...] = (
    *(OSError, EOFError, ValueError, ExpatError, zlib.error, isal_zlib.error),
    *(nib.filebasedimages.ImageFileError, nib.spatialimages.HeaderDataError),
)


@contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except _DAMAGE as error:
        raise DataError(
            f"{path} is damaged, truncated or not an image ({error}). Copy or fetch it again."
        ) from None


def open_image(path: Path) -> Any:
    require(path)
    with readable(path):
        return nib.load(path)
