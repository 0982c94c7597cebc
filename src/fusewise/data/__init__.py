"""Files and Python objects to columns. Nothing here knows about modalities or PyTorch."""
