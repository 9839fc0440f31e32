"""Group rows that have no labels, in the manner of AUTOWISARD, and compare with k-means.

Usage: python examples/clustering.py [DATA [CLUSTERS]]

Without DATA it groups scikit-learn's digits. A label column, if there is one, only judges the result.
"""

import sys

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from alnhdl import WisardClustering
from alnhdl.data import read_data
from alnhdl.model.metrics import quality

if sys.argv[1:]:
    data = read_data(sys.argv[1], task="cluster")
    rows, labels = data.features, data.targets
else:
    rows, labels = load_digits(return_X_y=True)
wisard = WisardClustering(n_clusters=int(sys.argv[2]) if sys.argv[2:] else None, random_state=0).fit(rows)
sizes = np.bincount(wisard.labels_)
print(f"{len(sizes)} clusters, of {', '.join(map(str, sizes))} rows")
if labels is not None:
    k_means = KMeans(len(sizes), n_init=10, random_state=0).fit_predict(wisard.model_.layout.codes(rows))
    print(f"purity: {quality('cluster', labels, wisard.labels_):.3f}")
    print(f"k-means with as many clusters: {quality('cluster', labels, k_means):.3f}")
wisard.model_.save("clusters.aln")
print("Saved clusters.aln. Next: alnhdl sim clusters.aln")
