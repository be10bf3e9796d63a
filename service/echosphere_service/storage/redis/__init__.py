"""Storage on Redis or a Redis Cluster, shared by any number of processes."""
