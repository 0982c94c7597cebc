"""Ways to fit one representation of one modality. Each file holds a fit beside its prediction."""
