"""Text in any language and script."""

import numpy as np
import pytest
from miniature import save_text_encoder
from miniature_media import column, encode
from tokenizers import Tokenizer, models

from fusewise import load
from fusewise.modalities.base import Status
from fusewise.modalities.text import kind, languages
from fusewise.modalities.text.damages import blank_words
from fusewise.modalities.text.kind import Text
from fusewise.modalities.text.vocabulary import read_vocabulary

ENGLISH = ["the parcel came late", "Great fit, lovely colour", "would not buy again", "café crème mug, blue"]
ARABIC = ["وصل الطرد متأخرا", "أريد استرداد المال"]
GERMAN = ["Das Paket kam leider viel zu spät an", "Ich möchte mein Geld zurück"]


def fit(texts, encoder):
    return Text.fit("clip", ["clip"], column(texts), encoder, "default")


@pytest.mark.parametrize(
    ("texts", "english"),
    [
        (ENGLISH, True),
        (ENGLISH * 9 + ARABIC + GERMAN, True),
        (["Matt Damon", "Penélope Cruz", "Kate Winslet", "Jürgen Prochnow", "Jude Law"], True),
        (["USB-C cable 2m", "wireless mouse black", "steel water bottle", "😀👍", "12345"], True),
        ([], True),
        (ARABIC, False),
        (["iPhone 电池不耐用", "外卖太慢了"], False),
        (GERMAN, False),
        (["Produsul are o calitate foarte bună", "Nu are sunet deloc", "Hotelul are camere curate"], False),
        (ENGLISH + GERMAN, False),
        (ENGLISH * 2 + ARABIC, False),
        (["muy bueno", "gracias", "llegó tarde", "no funciona", "buena calidad", "muy caro"], False),
        (["barang bagus", "mantap", "kirim cepat", "terima kasih", "kurang puas"] * 9, False),
        (["Matt Damon", "Penélope Cruz", "Kate Winslet", "Jürgen Prochnow", "Jude Law"] * 100, True),
    ],
)
def test_which_texts_an_english_encoder_suits(texts, english):
    assert languages.are_english(texts) == english


def test_the_encoder_is_chosen_by_the_texts_unless_the_user_names_one(encoders, monkeypatch, tmp_path):
    multilingual = save_text_encoder(tmp_path)
    monkeypatch.setitem(Text.default_encoders, "default", encoders["text"])
    monkeypatch.setitem(kind._MULTILINGUAL_ENCODERS, "default", multilingual)
    assert str(fit(ENGLISH, None).encoder.choice) == encoders["text"]
    assert str(fit(GERMAN, None).encoder.choice) == multilingual
    assert str(fit(GERMAN, encoders["text"]).encoder.choice) == encoders["text"]


@pytest.mark.parametrize(
    "texts", [["外卖送得太慢了很不满意", "味道非常好下次还会再来"], ["พัสดุมาช้ามากช่วยด้วย", "ขอคืนเงินด่วนมากครับ"]]
)
def test_sentences_without_spaces_are_text_even_if_they_repeat(texts):
    assert Text.recognises(column(texts * 20), "clip")
    assert not Text.recognises(column(["北京市", "上海市", "กรุงเทพ"] * 20), "clip")
    blanked = blank_words(texts[0] * 9, 0.5, np.random.default_rng(0)).split()
    assert 0.2 < blanked.count("_") / len(blanked) < 0.8


def test_a_script_that_neither_the_encoder_nor_training_had_is_suspect(encoders):
    texts = [ENGLISH[0], ARABIC[0], "the word 水 means water", "１２ 😀", "ｆｉｒｅ"]
    encoded = encode(fit(ENGLISH, encoders["text"]), texts)
    assert encoded.status.tolist() == [Status.OK, Status.SUSPECT, Status.OK, Status.OK, Status.OK]
    assert encoded.vectors[1].any()
    assert (encode(fit(ENGLISH + ARABIC, encoders["text"]), texts).status == Status.OK).all()


def test_a_saved_model_still_tells_which_scripts_it_reads(colour_model, colours, tmp_path):
    colour_model.save(tmp_path)
    rows = load(tmp_path).encode(colours[0][:2].assign(note=[ENGLISH[0], ARABIC[0]]))
    assert rows.status[:, list(colour_model.modalities_).index("note")].tolist() == [Status.OK, Status.SUSPECT]


def test_a_vocabulary_knows_the_scripts_that_it_has_words_of(tmp_path):
    greek, russian = "αβγδεζηθικλμ", "абвгдежзиклм"
    tokens = ["?", *russian, *(first + second for first in greek for second in greek), *"😂😍😭👍🔥"]
    Tokenizer(models.WordLevel({token: n for n, token in enumerate(tokens)}, "?")).save(
        str(tmp_path / "tokenizer.json")
    )
    assert read_vocabulary(tmp_path, "") == ({"GREEK"}, True)


def test_emoji_count_for_an_encoder_that_knows_none(encoders):
    fire, frog, word = encode(fit(ENGLISH, encoders["text"]), ["like🔥", "like🐸", "like fire"]).vectors
    assert np.array_equal(fire, word) and not np.allclose(fire, frog)
    assert fit(ENGLISH, lambda texts: [[1]] * len(texts)).read(column(["like🔥"])) == ["like🔥"]


@pytest.mark.pretrained
def test_the_multilingual_encoder_is_named_and_knows_meaning():
    modality = fit(ARABIC, None)
    assert modality.describe("clip") == "text, read by sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    assert modality.encoder.settings["window"] == 128
    encoded = encode(modality, [*ARABIC, "Посылка пришла с опозданием"])
    late, refund, late_in_russian = encoded.vectors
    assert late_in_russian @ late > late_in_russian @ refund + 0.3
    assert (encoded.status == Status.OK).all()
