"""Reading and writing tables. DuckDB does the parsing."""
