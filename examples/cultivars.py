"""Write scikit-learn's wine data (Forina et al., UCI) as wine-train.csv and wine-test.csv.

Usage: python examples/cultivars.py [FOLDER]
"""

import sys
from pathlib import Path

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

folder = Path(sys.argv[1] if sys.argv[1:] else ".")
folder.mkdir(parents=True, exist_ok=True)
wine = load_wine(as_frame=True)
table = wine.data.assign(cultivar=wine.target_names[wine.target])
parts = train_test_split(table, test_size=1 / 3, random_state=0, stratify=wine.target)
for name, rows in zip(("train", "test"), parts, strict=True):
    rows.to_csv(folder / f"wine-{name}.csv", index=False)
    print(f"{folder / f'wine-{name}.csv'}: {len(rows)} rows")
