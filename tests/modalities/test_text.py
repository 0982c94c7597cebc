import miniature
import numpy as np
import pytest
import torch
import transformers

from fusewise import InputError
from fusewise.encoders.runtime import Runtime
from fusewise.limits import MAX_CHARACTERS
from fusewise.modalities.base import Status
from fusewise.modalities.text.kind import Text
from fusewise.table.objects import as_table

EXACT = Runtime(device_name="cpu", allow_bfloat16=False)
TEXTS = ["sea", "it looks like fire", "it looks like grass", "an unknown sentence of some length", "ice"]


def encode(texts, encoder):
    table = as_table({"note": texts})
    return Text.fit("note", ["note"], table, encoder, "default").encode(table, EXACT)


def plain(texts, folder, layers):
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )
    with torch.no_grad():
        states = [
            model(tokenizer(t, return_tensors="pt").input_ids, output_hidden_states=True).hidden_states for t in texts
        ]
    means = torch.stack([torch.cat([state[layer].mean(1) for layer in layers]) for state in states])
    return torch.nn.functional.normalize(means, dim=-1).flatten(1)


@pytest.mark.parametrize("family", ["Bert", "Roberta", "MPNet"])
def test_the_network_agrees_with_plain_transformers(encoders, tmp_path, family):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoders["text"])
    tokenizer.save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    config = getattr(transformers, f"{family}Config")(vocab_size=len(tokenizer), initializer_range=0.3, **sizes)
    folder = miniature.save_seeded(getattr(transformers, f"{family}Model"), config, tmp_path)
    texts = TEXTS[:3] if family != "Bert" else TEXTS  # the others take this vocabulary's unknown word for padding
    np.testing.assert_allclose(encode(texts, folder).vectors, plain(texts, folder, [1, 2, 3]), atol=1e-5, rtol=0)


def test_the_end_of_a_long_text_counts(encoders):
    start = "it looks like " * 100
    fire, ice, again = encode(
        [start + "fire " * 200, start + "ice " * 200, start + "fire " * 199], encoders["text"]
    ).vectors
    assert np.linalg.norm(fire - ice) > 10 * np.linalg.norm(fire - again) > 0


def test_statuses_and_spacing(encoders):
    texts = ["sea\r\n sky", "sea sky", "", None, "x" * (MAX_CHARACTERS + 1), 42, "\ud800"]
    encoded = encode(texts, encoders["text"])
    vectors, status, problems = encoded.vectors, encoded.status, encoded.problems
    assert np.array_equal(vectors[0], vectors[1])
    assert status.tolist() == [0, 0, Status.MISSING, Status.MISSING, Status.UNREADABLE, 0, 0]
    assert "the limit is 1,000,000" in problems[4]


def test_a_function_can_be_the_encoder():
    assert encode(["ab", "abcd"], lambda texts: [[len(text)] for text in texts]).vectors.tolist() == [[2], [4]]
    with pytest.raises(InputError, match="one vector per input"):
        encode(["ab", "abcd"], lambda texts: [1, 2])


def test_an_encoder_of_another_kind_is_refused(encoders):
    with pytest.raises(InputError, match="not a text encoder"):
        encode(TEXTS, encoders["image"])


@pytest.mark.pretrained
def test_the_default_encoder_knows_meaning():
    dog, puppy, tax = encode(["a dog runs outside", "the puppy plays in a park", "quarterly tax forms"], None).vectors
    assert dog @ puppy > dog @ tax + 0.3
