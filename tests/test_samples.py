"""npz files, IDX files, and folders of images or texts."""

import gzip
import struct

import numpy as np
import pytest
from PIL import Image
from random_models import random_model

from alnhdl import InputError
from alnhdl.data import infer_layout, read_data, read_for

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 5, 7), np.uint8)
LABELS = np.arange(12, dtype=np.uint8) // 4


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize(
    ("stored", "asked", "task", "targets"),
    [
        (LABELS, None, "classify", LABELS),
        (LABELS[:, None], None, "classify", LABELS),
        (np.array(["x", "y", "z"])[LABELS], None, "classify", np.array(["x", "y", "z"])[LABELS]),
        (LABELS + 0.5, None, "regress", LABELS + 0.5),
        (np.eye(3)[LABELS], None, "multilabel", np.eye(3)[LABELS]),
        (np.eye(3)[LABELS], "classify", "classify", LABELS),
    ],
)
def test_npz(tmp_path, stored, asked, task, targets):
    np.savez_compressed(tmp_path / "data.npz", X=IMAGES, y=stored)
    data = read_data(tmp_path / "data.npz", task=asked)
    assert (data.task, data.targets.tolist(), data.features.tolist()) == (
        task,
        targets.tolist(),
        IMAGES.tolist(),
    )


def test_npz_with_pickles_is_refused(tmp_path):
    np.savez(tmp_path / "data.npz", X=IMAGES, y=LABELS.astype(object))
    with pytest.raises(InputError, match="Python objects"):
        read_data(tmp_path / "data.npz")


@pytest.mark.parametrize(
    ("images", "labels"), [("-idx3-ubyte.gz", "-idx1-ubyte.gz"), (".idx3-ubyte", ".idx1-ubyte.gz")]
)
def test_idx(tmp_path, images, labels):
    path = tmp_path / f"t-images{images}"
    path.write_bytes(gzip.compress(idx(IMAGES)) if images.endswith("gz") else idx(IMAGES))
    with pytest.raises(InputError, match="t-labels"):
        read_data(path)
    assert len(read_for(random_model(0, layout=infer_layout(IMAGES)), path)) == 12
    (tmp_path / f"t-labels{labels}").write_bytes(gzip.compress(idx(LABELS)))
    data = read_data(path)
    assert (data.features.tolist(), data.targets.tolist()) == (IMAGES.tolist(), LABELS.tolist())


def save_images(root, mode="L"):
    for index, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        (root / "aAé"[label]).mkdir(exist_ok=True)
        Image.fromarray(image).convert(mode).save(
            root / "aAé"[label] / f"{index}.{('png', 'BMP')[index % 2]}"
        )


@pytest.mark.parametrize("mode", ["L", "RGB", "P"])
def test_folder_of_images(tmp_path, mode):
    save_images(tmp_path, mode)
    (tmp_path / "a" / ".DS_Store").write_text("")
    (tmp_path / "README.txt").write_text("about")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    data, order = read_data(tmp_path), [4, 5, 6, 7, 0, 1, 2, 3, 8, 9, 10, 11]
    assert (data.features.tolist(), "".join(data.targets)) == (IMAGES[order].tolist(), "AAAAaaaaéééé")


def test_images_are_brought_to_one_shape(tmp_path, caplog):
    save_images(tmp_path)
    Image.new("RGB", (70, 50), (200, 0, 0)).save(tmp_path / "é" / "red.png")
    data = read_data(tmp_path)
    assert data.features.shape == (13, 5, 7, 3) and data.features[-1, 2, 3].tolist() == [200, 0, 0]
    assert "Resizing 1 of 13" in caplog.text
    grey = random_model(0, layout=infer_layout(IMAGES))
    assert read_for(grey, tmp_path / "é" / "red.png").features.tolist() == np.full((1, 5, 7), 60).tolist()


def test_sixteen_bit_images_keep_their_depth(tmp_path):
    for name, level in (("dark", 300), ("light", 60_000)):
        (tmp_path / name).mkdir()
        Image.fromarray(np.full((2, 2), level, np.uint16)).save(tmp_path / name / "1.png")
    assert read_data(tmp_path).features[:, 0, 0].tolist() == [300, 60_000]


def test_folder_of_texts(tmp_path):
    texts = {"ham/1.txt": "Lunch at noon?", "ham/2.txt": "lunch, then work", "spam/1.txt": "\ufeffWIN money"}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    data = read_data(tmp_path)
    layout = infer_layout(data.features)
    assert data.targets.tolist() == ["ham", "ham", "spam"]
    (bits,) = layout.codes(["Win a LUNCH"])
    assert [field.word for field, bit in zip(layout.fields, bits, strict=True) if bit] == ["lunch", "win"]
    single = read_for(random_model(0, layout=layout), tmp_path / "spam" / "1.txt")
    assert single.features.text.tolist() == ["WIN money"]
