"""The peers' searches, and the vote that a user would write on top of them."""

import numpy as np


def search(peer, rows, queries, k, metric="euclidean"):
    """(distances, rows), each (n_queries, k). Where a transform makes it Euclidean, it is made."""
    if metric == "cosine":
        return search(peer, *(m / np.linalg.norm(m, axis=1)[:, None] for m in (rows, queries)), k)
    if peer.startswith("sklearn"):
        from sklearn.neighbors import NearestNeighbors

        model = NearestNeighbors(n_neighbors=k, algorithm=peer.split()[1], metric=metric, n_jobs=-1)
        return model.fit(rows).kneighbors(queries)
    if peer == "scipy":
        from scipy.spatial import KDTree

        found = KDTree(rows, balanced_tree=False).query(queries, k, workers=-1)
    elif peer == "pykdtree":
        from pykdtree.kdtree import KDTree

        found = KDTree(rows).query(queries, k)
    else:
        import faiss

        kind = faiss.METRIC_L1 if metric == "manhattan" else faiss.METRIC_L2
        index = faiss.IndexFlat(rows.shape[1], kind)
        index.add(rows.astype(np.float32))
        distances, neighbors = index.search(queries.astype(np.float32), k)
        found = np.sqrt(distances) if metric == "euclidean" else distances, neighbors
    return tuple(each.reshape(len(queries), k) for each in found)


def counts(labels, n_classes):
    """Each row's number of votes for each class."""
    cells = (np.arange(len(labels))[:, None] * n_classes + labels).ravel()
    return np.bincount(cells, minlength=len(labels) * n_classes).reshape(-1, n_classes)
