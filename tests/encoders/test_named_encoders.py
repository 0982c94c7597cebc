"""An encoder that the user names computes what `transformers` and its own files say, or is refused with the reason."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import miniature
import miniature_media
import numpy as np
import pytest
import torch
import transformers as hf
from miniature_media import column, encode
from safetensors.torch import load_file, save_file
from torch.nn.functional import layer_norm, normalize

from fusewise import FusionClassifier, InputError, load
from fusewise.modalities.registry import KINDS

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
PATCHES = {"image_size": 32, "patch_size": 8, **SIZES}
TEXT = "it looks like Fire"
PICTURE = np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8)


def fit(kind, folder, cell):
    return KINDS[kind].fit("clip", ["clip"], column([cell]), folder, "default")


def vector(kind, folder, cell):
    return encode(fit(kind, folder, cell), [cell]).vectors[0]


def save(folder, family, **config):
    return Path(miniature.save_seeded(family, family.config_class(**config), folder))


def write_json(file, content):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(content))


def change_config(folder, **changes):
    write_json(folder / "config.json", json.loads((folder / "config.json").read_text()) | changes)


def change_weights(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")


def add_modules(folder, *types):
    modules = [{"path": f"{n}_{name}", "type": f"sentence_transformers.models.{name}"} for n, name in enumerate(types)]
    write_json(folder / "modules.json", modules)


def last_states(folder, text, family=hf.AutoModel):
    tokens = hf.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt").input_ids
    return family.from_pretrained(folder)(tokens).last_hidden_state[0].detach()


@pytest.fixture
def bert(encoders, tmp_path):
    return shutil.copytree(encoders["text"], tmp_path / "bert")


BREAKAGES = {
    "does not load": lambda folder: (folder / "model.safetensors").write_bytes(b"version https://git-lfs"),
    "random weights": lambda folder: change_config(folder, num_hidden_layers=3),
    "other shapes": lambda folder: change_config(folder, intermediate_size=8),
    "not finite": lambda folder: change_weights(folder, lambda all: {k: v * np.nan for k, v in all.items()}),
    "config.json .* is damaged": lambda folder: (folder / "config.json").write_text("{"),
    "has no tokenizer": lambda folder: (folder / "tokenizer.json").unlink(),
    "tokenizer .* does not load": lambda folder: (folder / "tokenizer.json").write_text("{}"),
    "its model only 20": lambda folder: save(folder, hf.BertModel, vocab_size=20, **SIZES),
    "would run on random": lambda folder: save(folder, hf.DPRContextEncoder, vocab_size=99, **SIZES),
    "built of Transformer, LSTM": lambda folder: add_modules(folder, "Transformer", "LSTM", "Pooling"),
}


@pytest.mark.parametrize("reason", BREAKAGES)
def test_a_broken_text_encoder_is_refused_with_the_reason(bert, reason):
    BREAKAGES[reason](bert)
    with pytest.raises(InputError, match=reason):
        vector("text", bert, TEXT)


@pytest.mark.parametrize(
    ("family", "config"),
    [
        (hf.T5EncoderModel, {"d_model": 16, "d_ff": 32, "num_layers": 2}),  # it lacks a decoder
        (hf.RobertaModel, {"max_position_embeddings": 20, "pad_token_id": 0, **SIZES}),
        (hf.BertModel, {"is_decoder": True, **SIZES}),
        (hf.GPT2Model, {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 40}),
    ],
)
def test_a_language_model_gives_its_own_states_and_reads_any_length(bert, family, config):
    save(bert, family, vocab_size=99, **config)
    expected = normalize(last_states(bert, TEXT, family).mean(0), dim=0)
    np.testing.assert_allclose(vector("text", bert, TEXT)[-16:], expected, atol=1e-5)
    assert vector("text", bert, "sea " * 300).any()


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
        ({"pooling_mode": ["max", "mean"]}, lambda states: torch.cat([states.max(0).values, states.mean(0)])),
        ({"pooling_mode": "weightedmean"}, lambda states: sum(n * state for n, state in enumerate(states, 1))),
    ],
)
def test_the_pooling_and_prompt_of_sentence_transformers_are_followed(bert, config, pool):
    add_modules(bert, "Transformer", "Pooling", "Normalize")
    write_json(bert / "1_Pooling/config.json", config)
    write_json(bert / "config_sentence_transformers.json", {"prompts": {"a": "sea "}, "default_prompt_name": "a"})
    write_json(bert / "sentence_bert_config.json", {"max_seq_length": 24})
    expected = normalize(pool(last_states(bert, "sea " + TEXT)), dim=0)
    np.testing.assert_allclose(vector("text", bert, TEXT)[-len(expected) :], expected, atol=1e-5)
    assert fit("text", bert, TEXT).encoder.settings["window"] == 24


def test_a_dense_layer_is_applied_and_saved(bert, colours, tmp_path):
    add_modules(bert, "Transformer", "Pooling", "Dense")
    write_json(bert / "2_Dense/config.json", {"in_features": 16, "out_features": 5, "activation_function": "nn.Tanh"})
    weight, bias = torch.linspace(-1, 1, 80).reshape(5, 16).sin(), torch.ones(5)
    save_file({"linear.weight": weight, "linear.bias": bias}, bert / "2_Dense/model.safetensors")
    expected = normalize(torch.tanh(weight @ last_states(bert, TEXT).mean(0) + bias), dim=0)
    np.testing.assert_allclose(vector("text", bert, TEXT)[-5:], expected, atol=1e-5)

    X, y = colours[0][["note"]], colours[1]
    model = FusionClassifier(encoders={"text": bert}, cache=False).fit(X, y)
    model.save(tmp_path / "model")
    np.testing.assert_allclose(
        load(tmp_path / "model", cache=False).predict_proba(X), model.predict_proba(X), atol=1e-5
    )


def image_output(folder, processor):
    """From `transformers` alone, but for the squeezing into a square."""
    picture = fit("image", folder, PICTURE).read(column([PICTURE]))[0]
    pixels = processor(picture, do_resize=False, do_center_crop=False, return_tensors="pt").pixel_values
    model = hf.AutoModel.from_pretrained(folder).requires_grad_(False)
    return model(pixels, output_hidden_states=True)


@pytest.mark.parametrize(
    ("family", "config", "processor"),
    [
        (hf.SwinModel, {"image_size": 64, "embed_dim": 8, "depths": [1, 1], "num_heads": [2, 2]}, "ViT"),
        (hf.SiglipVisionModel, PATCHES, "Siglip"),
        (hf.ResNetModel, {"hidden_sizes": [8, 16], "depths": [1, 1]}, "ConvNext"),
        (hf.ConvNextModel, {"hidden_sizes": [8] * 4, "depths": [1] * 4}, "EfficientNet"),  # it divides twice
        (hf.ConvNextModel, {"hidden_sizes": [8] * 4, "depths": [1] * 4}, "MobileViT"),  # blue comes first
    ],
)
def test_a_model_with_no_class_token_ends_in_its_own_pooled_output(tmp_path, family, config, processor):
    processor = getattr(hf, f"{processor}ImageProcessorPil")()
    processor.save_pretrained(save(tmp_path, family, **config))
    expected = image_output(tmp_path, processor).pooler_output.flatten()
    np.testing.assert_allclose(vector("image", tmp_path, PICTURE)[-len(expected) :], expected, atol=1e-4)


@pytest.mark.parametrize(("family", "leading"), [(hf.Dinov2WithRegistersModel, 5), (hf.DeiTModel, 2)])
def test_registers_do_not_count_as_patches(tmp_path, family, leading):
    processor = hf.ViTImageProcessorPil(image_mean=[0.1, 0.5, 0.9], do_rescale=False)
    write_json(save(tmp_path, family, **PATCHES) / "processor_config.json", {"image_processor": processor.to_dict()})
    states = layer_norm(image_output(tmp_path, processor).hidden_states[-1][0], [16])
    expected = torch.cat([states[0], states[leading:].mean(0)])
    np.testing.assert_allclose(vector("image", tmp_path, PICTURE)[-32:], expected, atol=1e-4)


def test_a_masked_autoencoder_sees_every_patch(tmp_path):
    save(tmp_path, hf.ViTMAEModel, **PATCHES)
    np.testing.assert_array_equal(vector("image", tmp_path, PICTURE), vector("image", tmp_path, PICTURE))


def test_a_model_that_cannot_take_a_picture_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be used"):
        vector("image", save(tmp_path, hf.ViTModel, num_channels=1, **PATCHES), PICTURE)


@pytest.mark.parametrize("do_normalize", [True, False])
def test_wav2vec2_hears_what_its_feature_extractor_gives(tmp_path, do_normalize):
    miniature_media.save_wav2vec2(tmp_path)
    config = hf.Wav2Vec2Config.from_pretrained(tmp_path, feat_extract_norm="layer", conv_bias=True)
    miniature.save_seeded(hf.Wav2Vec2Model, config, tmp_path)
    extractor = hf.Wav2Vec2FeatureExtractor(do_normalize=do_normalize, return_attention_mask=True)
    extractor.save_pretrained(tmp_path)
    samples = miniature_media.tone(seconds=0.4)
    waves = extractor(samples, sampling_rate=16_000, return_tensors="pt").input_values
    layers = hf.AutoModel.from_pretrained(tmp_path)(waves, output_hidden_states=True).hidden_states[1:]
    expected = layer_norm(torch.stack(layers), [16]).mean(0)[0].detach()

    network, states = fit("audio", tmp_path, (samples, 16_000)).encoder.trainable().eval(), []
    network.model.register_forward_hook(lambda module, inputs, output: states.append(output[0].detach()))
    network([samples])
    np.testing.assert_allclose(states[0][: len(expected)], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("family", "config"), [(hf.Dinov2Model, {"use_swiglu_ffn": True}), (hf.Dinov2Model, {}), (hf.ViTModel, {})]
)
def test_weights_that_were_tuned_under_earlier_layer_names_are_all_used(tmp_path, family, config):
    """Checkpoints still have the earlier names. So a checkpoint with the tuned values in it is the reference."""
    base, merged = (save(tmp_path / name, family, **PATCHES, **config) for name in ("base", "merged"))
    top_block = {name: 3 * value for name, value in load_file(base / "model.safetensors").items() if ".1." in name}
    assert any("attention.attention.query" in name for name in top_block)
    change_weights(merged, lambda weights: weights | top_block)
    modality = fit("image", base, PICTURE)
    tuned = replace(modality.encoder, weights={f"model.{name}": value.numpy() for name, value in top_block.items()})
    actual = encode(replace(modality, encoder=tuned), [PICTURE]).vectors[0]
    np.testing.assert_allclose(actual, vector("image", merged, PICTURE), atol=1e-6)
    assert not np.allclose(actual, vector("image", base, PICTURE), atol=1e-3)


def test_an_encoder_whose_folder_has_gone_says_so(bert, monkeypatch):
    monkeypatch.setattr("fusewise.encoders.base._loaded", {})
    modality = fit("text", bert, TEXT)
    shutil.rmtree(bert)
    with pytest.raises(InputError, match=r"saved over .* Load the model again"):
        encode(modality, [TEXT])
