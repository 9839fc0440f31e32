"""Recognize faces with a VG-RAM: Minchinton cells, and synapses around each neuron's place in the image.

Usage: python examples/faces.py [DATA]

DATA is a folder with a folder of photos for each person, or an .npz of images X and labels y. Without it,
the example draws simple faces, lit and framed differently in each picture.
"""

import sys

import numpy as np
from sklearn.model_selection import train_test_split

from alnhdl import VGRAMClassifier
from alnhdl.data import read_data


def drawn_faces(people: int = 20, pictures: int = 10, size: int = 32) -> tuple[np.ndarray, np.ndarray]:
    rng, grid = np.random.default_rng(0), np.mgrid[0 : 1 : size * 1j, 0 : 1 : size * 1j].T
    # The x, y, width, height and brightness of a head, two eyes, a nose and a mouth.
    usual = [
        [50, 50, 35, 45, 150],
        [35, 38, 7, 5, -90],
        [65, 38, 7, 5, -90],
        [50, 55, 4, 9, 50],
        [50, 74, 14, 4, -80],
    ]
    images = []
    for person in np.array(usual) * rng.normal(1, 0.08, (people, 5, 5)):
        for _ in range(pictures):
            where = 100 * grid[:, :, None] + rng.normal(0, 1, 2)
            face = np.exp(-(((where - person[:, :2]) / person[:, 2:4]) ** 2).sum(3)) @ person[:, 4]
            images.append(rng.uniform(0.6, 1.2) * face + rng.uniform(20, 60) + rng.normal(0, 2, face.shape))
    return np.clip(images, 0, 255).astype(np.uint8), np.arange(people).repeat(pictures)


if sys.argv[1:]:
    data = read_data(sys.argv[1])
    images, names = data.features, data.targets
else:
    images, names = drawn_faces()
known, new, known_names, new_names = train_test_split(
    images, names, test_size=0.5, stratify=names, random_state=0
)
recognizer = VGRAMClassifier(random_state=0).fit(known, known_names)
print(f"{len(recognizer.classes_)} people; accuracy on new pictures: {recognizer.score(new, new_names):.3f}")
recognizer.model_.save("faces.aln")
print("Saved faces.aln. Next: alnhdl synth faces.aln --board ulx3s-85f")
