"""The peers' searches, and the vote that a user would write on top of them.

As a script, it answers for arrays: python -m benchmarks.searchers METHOD '{"option": value, ...}'
"""

import json
import sys

import numpy as np


def search(peer, rows, queries, k, metric="euclidean", p=2):
    """(distances, rows), each (n_queries, k). Where a transform makes it Euclidean, it is made."""
    if metric == "mahalanobis":
        whiten = np.linalg.cholesky(np.linalg.inv(np.cov(rows.T)))
        return search(peer, rows @ whiten, queries @ whiten, k)
    if metric == "cosine" and peer != "sklearn brute":
        return search(peer, *(m / np.linalg.norm(m, axis=1)[:, None] for m in (rows, queries)), k)
    if metric == "haversine":
        rows, queries = np.radians(rows), np.radians(queries)
        if not peer.startswith("sklearn"):
            return search(peer, _on_sphere(rows), _on_sphere(queries), k)
    if peer.startswith("sklearn"):
        from sklearn.neighbors import NearestNeighbors

        if metric == "jaccard":
            rows, queries = rows > 0, queries > 0
        model = NearestNeighbors(
            n_neighbors=k, algorithm=peer.split()[1], metric=metric, p=p, n_jobs=-1
        )
        return model.fit(rows).kneighbors(queries)
    if peer == "scipy":
        from scipy.spatial import KDTree

        p = {"manhattan": 1, "chebyshev": np.inf}.get(metric, p)
        found = KDTree(rows, balanced_tree=False).query(queries, k, p=p, workers=-1)
    elif peer == "pykdtree":
        from pykdtree.kdtree import KDTree

        found = KDTree(rows).query(queries, k)
    else:
        import faiss

        kinds = {"euclidean": "L2", "manhattan": "L1", "chebyshev": "Linf", "minkowski": "Lp"}
        index = faiss.IndexFlat(rows.shape[1], getattr(faiss, f"METRIC_{kinds[metric]}"))
        index.metric_arg = p
        index.add(rows.astype(np.float32))
        distances, neighbors = index.search(queries.astype(np.float32), k)
        found = np.sqrt(distances) if metric == "euclidean" else distances, neighbors
    return tuple(each.reshape(len(queries), k) for each in found)


def _on_sphere(radians):
    north, east = radians.T
    return np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )


def vote(labels, n_classes):
    """Each row's commonest label, and its share."""
    if n_classes > 50:
        ordered = np.sort(labels, axis=1)
        alike = (ordered[:, :, None] == ordered[:, None]).sum(axis=2)
        return np.take_along_axis(ordered, alike.argmax(axis=1)[:, None], 1)[:, 0], alike.max(
            axis=1
        )
    votes = counts(labels, n_classes)
    return votes.argmax(axis=1), votes.max(axis=1)


def counts(labels, n_classes):
    cells = (np.arange(len(labels))[:, None] * n_classes + labels).ravel()
    return np.bincount(cells, minlength=len(labels) * n_classes).reshape(-1, n_classes)


def answer(method, peer, train, test, out, k=5, metric="euclidean"):
    """What an estimator's method gives. A peer with no estimator searches and then votes."""
    (rows, labels), queries = np.load(train).values(), np.load(test)["X"]
    if peer == "knn":
        from knn_cli import KNNClassifier

        found = getattr(KNNClassifier(k, metric=metric).fit(rows, labels), method)(queries)
    else:
        found = search(peer, rows, queries, k, metric)
        if method != "kneighbors":
            shares = counts(labels[found[1]], labels.max() + 1) / k
            found = shares if method == "predict_proba" else shares.argmax(axis=1)
    np.save(out, found[0] if method == "kneighbors" else found)


if __name__ == "__main__":
    answer(sys.argv[1], **json.loads(sys.argv[2]))
