"""Label-free structures that statistics are built on: orders, kernel tiles and neighbours."""
