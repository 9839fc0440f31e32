"""Folders of images or texts, in which each subfolder is a class."""

import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from alnhdl import limits
from alnhdl.data.dataset import CELLS, Reading, foreign_errors
from alnhdl.data.formats import listing
from alnhdl.errors import InputError, require
from alnhdl.progress import log, progress_bar

IMAGES = {".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
TEXTS = {".txt", ".text", ".md", ".eml", ""}
TEXT_COLUMN = "text"
TEXT_BYTES = 1 << 26

_GREY = {"1", "L", "LA"}
_DEEP = {"I", "I;16", "I;16B", "F"}


def read_folder(
    path: Path, reading: Reading, shape: tuple[int, ...] = ()
) -> tuple[Any, np.ndarray, list[str]]:
    """Return the samples, their classes ("" outside any subfolder) and their names, in order of name.

    `path` may be a single file. Images are brought to `shape`, if one is given.
    """
    root = path if path.is_dir() else path.parent
    found = [file.relative_to(root) for file in _files(path)] if path.is_dir() else [Path(path.name)]
    images, texts = ([file for file in found if file.suffix.lower() in kinds] for kinds in (IMAGES, TEXTS))
    files = images if len(images) >= len(texts) or shape else texts
    require(files, "it holds no images and no .txt files; a folder needs a subfolder of them for each class")
    if others := sorted(set(found) - set(files)):
        log.warning(f"Skipping {len(others):,} other files: {listing(others, 3)}.")
    classes = np.array([_readable(file.parts[0]) if len(file.parts) > 1 else "" for file in files], object)
    samples = _read_images(root, files, shape) if files is images else _read_texts(root, files, reading)
    return samples, classes, [_readable(file.as_posix()) for file in files]


def _readable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode().strip()


def _files(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """List files with numbers in their natural order, following links but not round in circles."""
    if folder.resolve() in above:
        return []
    visible = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))
    entries = sorted(
        visible, key=lambda entry: (re.sub(r"\d+", lambda run: run[0].zfill(20), entry.name), entry.name)
    )
    below = (*above, folder.resolve())
    return [
        file
        for entry in entries
        for file in (_files(entry, below) if entry.is_dir() else [entry] * entry.is_file())
    ]


def _read_texts(root: Path, files: list[Path], reading: Reading) -> Any:
    import pandas as pd

    texts = []
    for file in files:
        limits.at_most((root / file).stat().st_size, TEXT_BYTES, f"bytes in {file}")
        try:
            texts.append((root / file).read_text(reading.codec))
        except UnicodeError as error:
            raise InputError(
                f"{file} is not {reading.encoding or 'UTF-8'} text; pass its --encoding"
            ) from error
    return pd.DataFrame({TEXT_COLUMN: texts})


def _read_images(root: Path, files: list[Path], shape: tuple[int, ...]) -> np.ndarray:
    headers = [_with_image(root, file, _header) for file in files]
    modes, sizes = {mode for mode, _ in headers}, Counter(size for _, size in headers)
    require(modes <= _DEEP or not modes & _DEEP, "it mixes 8-bit images with deeper ones")
    chosen = shape or (*sizes.most_common(1)[0][0], *(() if modes <= _GREY | _DEEP else (3,)))
    limits.at_most(int(np.prod(chosen)), limits.COLUMNS, "values in an image (shrink the images)")
    limits.at_most(int(np.prod(chosen)) * len(files), CELLS, "pixels")
    if resized := len(files) - sizes[chosen[:2]]:
        log.warning(f"Resizing {resized:,} of {len(files):,} images to {chosen[1]} wide by {chosen[0]} high.")
    channels = chosen[2] if len(chosen) > 2 else 1
    require(channels in (1, 3, 4), f"the model takes {channels} channels, which no image file has")
    mode = ("F" if "F" in modes else "I") if modes <= _DEEP else {1: "L", 3: "RGB", 4: "RGBA"}[channels]
    stack = np.empty((len(files), *chosen), {"F": np.float32, "I": np.int32}.get(mode, np.uint8))
    with progress_bar("Reading images", len(files), "image") as bar:
        for index, file in enumerate(files):
            stack[index] = _with_image(root, file, lambda image: _pixels(image, mode, chosen))
            bar.update()
    if (
        not shape
        and mode == "RGB"
        and all(np.array_equal(stack[..., 0], stack[..., other]) for other in (1, 2))
    ):
        return stack[..., 0].copy()  # grey pictures that were saved in colour
    return stack


def _with_image(root: Path, file: Path, use: Any) -> Any:
    from PIL import Image

    try:
        with (
            foreign_errors("an image"),
            warnings.catch_warnings(action="ignore"),
            Image.open(root / file) as image,
        ):
            return use(image)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def _header(image: Any) -> tuple[str, tuple[int, int]]:
    from PIL.ExifTags import Base

    on_its_side = image.format != "PNG" and image.getexif().get(Base.Orientation, 1) > 4
    return image.mode, image.size if on_its_side else image.size[::-1]


def _pixels(image: Any, mode: str, shape: tuple[int, ...]) -> np.ndarray:
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(image)
    if image.has_transparency_data and mode in ("L", "RGB"):  # a drawing may be all in its alpha channel
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert(mode).resize((shape[1], shape[0]))).reshape(shape)
