"""The recognition service: REST, stream ingest, storage, console and command line."""
