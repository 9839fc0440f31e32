"""Give raw strings several labels each, with a VG-RAM.

Usage: python examples/text.py [FILE.csv]

The file's first column is the text, and each other column is a label of 0 or 1. Without a file the
messages are generated. Text becomes bits on the host, one for each word of a vocabulary that is saved in
the model; the gateware takes those bits.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split

from alnhdl import VGRAMClassifier

PHRASES = {
    "billing": ["I was charged twice", "the invoice is wrong", "please refund my payment"],
    "delivery": ["my parcel is late", "the courier never came", "tracking shows no movement"],
    "fault": ["the screen stays black", "it crashes on startup", "the battery will not charge"],
    "account": ["I forgot my password", "my login is locked", "please change my email address"],
}
SMALL_TALK = ["hello", "thanks in advance", "this is urgent", "as I said last week", "kind regards"]


def generated_messages(count: int = 600) -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), []
    for _ in range(count):
        topics = rng.choice(list(PHRASES), rng.integers(1, 3), replace=False)
        parts = [rng.choice(PHRASES[topic]) for topic in topics] + list(rng.choice(SMALL_TALK, 2))
        rows.append(
            {"text": ", ".join(rng.permutation(parts))} | {name: int(name in topics) for name in PHRASES}
        )
    return pd.DataFrame(rows)


table = pd.read_csv(sys.argv[1]) if sys.argv[1:] else generated_messages()
train, test, labels, truth = train_test_split(table.iloc[:, :1], table.iloc[:, 1:], random_state=0)
tagger = VGRAMClassifier(input_formats={"*": "text"}, random_state=0).fit(train, labels)
print(f"micro-F1 on new texts: {f1_score(truth, tagger.predict(test), average='micro'):.3f}")
texts = test.iloc[:3, 0].tolist()
for text, given in zip(texts, tagger.model_.predict(texts), strict=True):
    print(f"{text!r} -> {', '.join(labels.columns[given == 1])}")
tagger.model_.save("tagger.aln")
print("Saved tagger.aln. Next: alnhdl sim tagger.aln")
