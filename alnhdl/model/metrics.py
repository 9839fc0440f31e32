"""The one figure by which each task is judged."""

import numpy as np

METRICS = {"classify": "accuracy", "regress": "r2", "multilabel": "micro_f1", "cluster": "purity"}


def quality(task: str, truth: np.ndarray, answers: np.ndarray) -> float:
    """Return the task's metric, where 1 is best."""
    if task == "classify":
        return float(np.mean(truth == answers))
    if task == "regress":
        error, variance = np.mean((truth - answers) ** 2), np.var(truth)
        return float(1 - error / variance) if variance else float(error == 0)
    if task == "multilabel":
        given = np.count_nonzero(truth) + np.count_nonzero(answers)
        return float(2 * np.count_nonzero(np.logical_and(truth, answers)) / given) if given else 1.0
    members = (truth[answers == cluster] for cluster in np.unique(answers))
    return float(sum(np.unique(labels, return_counts=True)[1].max() for labels in members) / len(truth))
