"""Write scikit-learn's 8 × 8 handwritten digits as digits-train.npz and digits-test.npz.

Usage: python examples/digits.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

folder = Path(sys.argv[1] if sys.argv[1:] else ".")
folder.mkdir(parents=True, exist_ok=True)
digits = load_digits()
parts = train_test_split(np.arange(len(digits.target)), test_size=0.2, random_state=0, stratify=digits.target)
for name, rows in zip(("train", "test"), parts, strict=True):
    np.savez(folder / f"digits-{name}.npz", X=digits.images[rows].astype(np.uint8), y=digits.target[rows])
    print(f"{folder / f'digits-{name}.npz'}: {len(rows):,} images")
