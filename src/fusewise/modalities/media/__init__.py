"""What the kinds with a pretrained encoder share: their base, their cells and files, and batched encoding."""
