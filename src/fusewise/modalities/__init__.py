"""One file per kind of modality, and what they share: encoders, damage and the cache."""
