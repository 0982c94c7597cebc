"""What reads a table's raw columns: their ranges and faults, boosted trees, and the scaling for a kernel."""
