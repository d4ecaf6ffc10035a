"""The connected components of a graph that is given as `(n, 2)` links between its nodes."""

from typing import TYPE_CHECKING

import numpy as np

from foveate.core.arrays import Indices

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def components(links: Indices, nodes: int) -> Indices:
    """A number for each node, shared by those that are connected."""
    from scipy.sparse import csgraph  # a tenth of a second that serving need not spend

    return csgraph.connected_components(_adjacency(links, nodes))[1].astype(np.int64)


def end_to_end(links: Indices, nodes: int) -> Indices:
    """The nodes that have links: one component after another, and a chain from one end to the other."""
    from scipy.sparse import csgraph

    order = csgraph.reverse_cuthill_mckee(_adjacency(links, nodes), symmetric_mode=True)
    return order[np.isin(order, links)].astype(np.int64)


def _adjacency(links: Indices, nodes: int) -> csr_array[np.float64]:
    from scipy.sparse import csr_array

    return csr_array((np.ones(links.size), (links.ravel(), links[:, ::-1].ravel())), shape=(nodes, nodes))
