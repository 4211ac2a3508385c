"""Jobs that work on a whole namespace. They change it only through its stream."""
