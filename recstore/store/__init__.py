"""How a namespace is laid out in Redis, and how it is read and written."""
