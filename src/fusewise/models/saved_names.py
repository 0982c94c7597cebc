"""The names under which the networks' tensors are saved. They are part of the saved format, and never change.

To rename an attribute in the code, change its key here and keep its value. A name that is not listed, such as one in a
user's own network, is saved as it is.
"""

SAVED_NAMES = {  # an attribute's name, and its name in a saved model
    # Every network
    "standardisers": "standardisers",
    "mean": "mean",
    "precision": "precision",
    # Late fusion
    "towers": "towers",
    "heads": "heads",
    "head": "head",
    "fusion": "fusion",
    "predictors": "predictors",
    "joint": "joint",
    "gate": "gate",
    # Early fusion
    "tower": "tower",
    "embeddings": "embeddings",
    "prior": "prior",
    "independent": "independent",
    # DialogueRNN
    "dialogue": "dialogue",
    "from_utterance": "from_utterance",
    "input_bias": "input_bias",
    "from_input": "from_input",
    "from_state": "from_state",
    "state_bias": "state_bias",
    "query": "query",
    "emotions": "emotions",
    "match": "match",
    "output": "output",
}


def saved_name(key: str) -> str:
    """The saved name of a key of `state_dict`, such as `towers.0.0.weight`."""
    return ".".join(SAVED_NAMES.get(part, part) for part in key.split("."))
