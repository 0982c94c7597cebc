"""The kind `tabular`: its columns' types, and the columns that only tell rows apart."""
