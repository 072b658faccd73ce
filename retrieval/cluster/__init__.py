"""Several indexes and several machines. Dask is imported only when a cluster is named."""
