"""An effect is checked against the model's own answer for a row that the test edits itself."""

import html
import json
import re
from dataclasses import dataclass

import miniature_media
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from saved.recording import FOLDER, own_encoders, read_rows

from fusewise import FusionClassifier, FusionRegressor, InputError, evaluate, load
from fusewise.diagnostics.reasons import find_reasons
from fusewise.diagnostics.reasons_background import background
from fusewise.encoders.cache import VectorCache
from fusewise.modalities.audio.parts import SoundStretches
from fusewise.modalities.audio.sounds import Recording
from fusewise.modalities.feature_parts import QUANTILES
from fusewise.modalities.features import Features
from fusewise.modalities.registry import KINDS
from fusewise.modalities.text.parts import word_spans
from fusewise.table.objects import as_table

FILLERS = ["the", "parcel", "came", "on", "monday", "with", "a", "box", "and", "paper", "很好", "太慢"]


def with_places(model, X, top=3):
    return find_reasons(model.fitted(), as_table(X), model.encode(X), model.runtime(), top)


@pytest.fixture(scope="module")
def shop():
    """A price of 10 a unit of size, 30 for the premium plan, 20 for the tag wool, and -25 for a blank age."""
    rng, rows = np.random.default_rng(0), 400
    X = pd.DataFrame({"size": rng.exponential(2, rows), "noise": rng.normal(size=rows)})
    X["plan"] = rng.choice(["basic", "plus", "premium"], rows, p=[0.5, 0.25, 0.25])
    X["tags"] = [["new", *rng.choice(["wool", "silk", "red", "blue"], 2, replace=False).tolist()] for _ in X.index]
    X["age"] = np.where(rng.random(rows) < 0.25, np.nan, rng.uniform(20, 70, rows))
    has_wool = X["tags"].map(lambda tags: "wool" in tags)
    price = 10 * X["size"] + 30 * (X["plan"] == "premium") + 20 * has_wool - 25 * X["age"].isna()
    return X, price, FusionRegressor(random_state=0).fit(X, price)


@pytest.mark.filterwarnings("error::UserWarning")
def test_effects_on_a_sum_are_its_terms_less_their_means(shop):
    model = shop[2]
    row = pd.DataFrame({"size": [6.0], "noise": [1.0], "plan": ["premium"], "tags": [["wool", "red"]], "age": [np.nan]})
    effects = model.reasons(row.set_axis(["mine"]), top=4).set_index(["row", "part"])["effect"]["mine"]
    expected = {"size": 10 * (6 - 2), "plan": 30 * 0.75, "age": -25 * 0.75, "tags: wool": 20 * 0.5}
    assert effects.index.tolist() == list(expected)
    assert effects.to_dict() == pytest.approx(expected, rel=0.3)


@pytest.mark.filterwarnings("ignore:The column")
def test_an_effect_is_the_change_when_training_rows_lend_their_values(shop):
    X, _, model = shop
    for row, _, column, effect in model.reasons(X[:8], top=1).itertuples(index=False):
        if column in X:
            copies = X.iloc[[row] * len(X)].assign(**{column: X[column].to_numpy()})
            assert effect == pytest.approx(model.predict(X[row : row + 1])[0] - model.predict(copies).mean(), abs=2)


def test_the_background_is_spread_as_training_was(shop):
    X, _, model = shop
    size, _, plan, *_, age = background(model.fitted().model, 0).T
    np.testing.assert_allclose(size, X["size"].quantile(QUANTILES), rtol=0.15, atol=0.1)
    np.testing.assert_allclose(np.bincount(plan.astype(int)) / 16, X["plan"].value_counts(True), atol=1 / 16)
    assert np.isnan(age).mean() == pytest.approx(X["age"].isna().mean(), abs=1 / 16)


def test_reasons_depend_neither_on_the_batch_nor_on_saving(shop, tmp_path):
    X, _, model = shop
    model.save(tmp_path)
    together = model.reasons(X[:70]).query("row >= 66").reset_index(drop=True)
    pd.testing.assert_frame_equal(load(tmp_path).reasons(X[66:70]), together, atol=1e-3)


def test_a_blank_row_and_an_absent_column_give_no_reason(shop):
    X, _, model = shop
    assert model.reasons({name: [None] for name in X}).columns.tolist() == ["row", "modality", "part", "effect"]
    assert model.reasons({name: [None] for name in X}).empty
    with pytest.warns(UserWarning, match="no column 'size'") as warned:
        assert "size" not in set(model.reasons(X[:5].drop(columns="size"), top=9)["part"])
    assert len(warned) == 1


@pytest.mark.parametrize(("options", "message"), [({"top": 0}, "whole number"), ({"label": "a"}, "no labels")])
def test_bad_options_are_refused(shop, options, message):
    with pytest.raises(InputError, match=message):
        shop[2].reasons(shop[0][:1], **options)


def test_a_method_with_no_record_of_quantiles_finds_the_same_columns(shop):
    X, price, _ = shop
    model = FusionClassifier(method="late", random_state=0).fit(X, price > 30)
    row = pd.DataFrame({"size": [1.5], "noise": [2.0], "plan": ["premium"], "tags": [["new", "red"]], "age": [40]})
    first = model.reasons(row, label=True).iloc[0]
    assert first["part"] == "plan" and first["effect"] > 0.2


def test_each_tag_has_its_own_reasons():
    X = np.random.default_rng(0).normal(size=(150, 3))
    model = FusionClassifier(random_state=0).fit(X, pd.DataFrame({"a": X[:, 0] > 0, "b": X[:, 1] > 0}))
    rows = np.array([[1.5, -1.5, 0], [-1.5, 1.5, 0], [-0.4, -2, 0]])
    own, of_b = model.reasons(rows, top=1), model.reasons(rows, top=1, label="b")
    nearest = model.predict_proba(rows[2:]).argmax()  # in the row that has no tag
    assert own["part"].str[-3:].tolist() == ["[0]", "[1]", f"[{nearest}]"] and (own["effect"] > 0.2).all()
    assert (of_b["part"].str[-3:] == "[1]").all() and np.sign(of_b["effect"]).tolist() == [-1, 1, -1]
    with pytest.raises(InputError, match="no label 'c'"):
        model.reasons(rows, label="c")


def count_words(texts):
    COUNTED.extend(texts)
    return np.array([[word in text.casefold() for word in ["broken", "难吃", *FILLERS]] for text in texts], float)


COUNTED = []


@pytest.fixture(scope="module")
def reviews():
    """Too few rows for n-grams, so that only the encoder can tell which word matters."""
    rng, y = np.random.default_rng(0), np.arange(90) % 3
    texts = [" ".join([*rng.choice(FILLERS, 8), ["", "broken", "难吃"][label]]) for label in y]
    return FusionClassifier({"review": "text"}, encoders={"review": count_words}).fit({"review": texts}, y)


@pytest.mark.parametrize(
    ("text", "word", "spans"),
    [
        ("  The parcel came BROKEN, on monday\nwith a broken box and paper", "BROKEN", [[18, 24], [43, 49]]),
        ("外卖很好但是米饭难吃而且送得太慢", "难吃", [[8, 10]]),
    ],
)
def test_the_telling_word_is_found_with_its_places_and_its_exact_effect(reviews, text, word, spans):
    first, *others = with_places(reviews, {"review": [text]})[0]
    assert (first.part, first.place) == (word, {"spans": spans})
    whole, without = reviews.predict_proba({"review": [text, text.casefold().replace(word.casefold(), "")]})
    assert first.effect == pytest.approx((whole - without)[whole.argmax()], abs=1e-5) and first.effect > 0.3
    assert not any(set(other.part) & set("难吃") for other in others)


@pytest.mark.parametrize("words", [40, 3000])
def test_a_text_is_encoded_less_than_ten_times_over(reviews, words):
    text = " ".join(f"word{number}" for number in range(words)) + " broken"
    COUNTED.clear()
    (start, stop), *_ = with_places(reviews, {"review": [text]}, top=3)[0][0].place["spans"]
    assert "broken" in text[start:stop] and sum(map(len, COUNTED)) < 10 * len(text)


@pytest.mark.parametrize("text", ["broken", "?!"])
def test_a_text_of_one_word_or_none_is_set_against_the_prior(reviews, text):
    effects = reviews.reasons({"review": [text]})["effect"].tolist()
    assert effects == pytest.approx([reviews.predict_proba({"review": [text]}).max() - 1 / 3], abs=1e-5)


def test_the_report_marks_words_only_on_request_and_keeps_markup_as_text(reviews, tmp_path):
    text, report = f"{'the box and paper ' * 30}<script>&amp; broken</script>", tmp_path / "report.html"
    rows = {"review": ["the box", text]}
    evaluate(reviews, rows, [0, 0], protocol="clean", report=report)
    assert "<mark" not in report.read_text("utf-8") and "broken<" not in report.read_text("utf-8")
    evaluate(reviews, rows, [0, 0], protocol="clean", report=report, show_rows=True)
    page = report.read_text("utf-8")
    excerpt = re.search(r'<p dir="auto">(.*)</p>', page)[1]
    assert re.search(r'<mark class="raises"[^>]*>broken</mark>', excerpt) and "<script" not in page
    assert html.unescape(re.sub("</?mark[^>]*>", "", excerpt)) == "…" + text[text.index("broken") - 100 :]


def test_words_keep_their_marks():
    text = "यह अच्छा नहीं, مَرْحَبًا 👍🏽 อาหาร"
    assert [text[slice(*span)] for span in word_spans(text)] == ["यह", "अच्छा", "नहीं", "مَرْحَبًا", "👍🏽", "อาหา", "าหาร"]


@given(st.text())
def test_every_letter_is_in_a_word_and_no_space_is(text):
    covered = {place for start, stop in word_spans(text) for place in range(start, stop)}
    assert all(place in covered for place, character in enumerate(text) if character.isalnum())
    assert not any(text[place].isspace() for place in covered)


def brightest(inputs):
    return np.array([[np.abs(own).max(), np.abs(own).mean()] for own in map(np.asarray, inputs)], float)


def fit_to_bursts(kind, make):
    """A model that tells cells with a burst, anywhere, from those without. `make` takes its place, from 0 to 1."""
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    cells = [make(rng.uniform(0.1, 0.9) if label else None, rng) for label in y]
    encoders = None if kind == "series" else {"cell": brightest}
    return FusionClassifier({"cell": kind}, encoders=encoders, random_state=0).fit({"cell": cells}, y)


def with_burst(values, place, length, height):
    if place is not None:
        values[round(place * len(values)) :][:length] = height
    return values


def picture(place, rng):
    pixels = rng.integers(40, 60, (30, 48, 3), np.uint8)
    with_burst(pixels[24:27].swapaxes(0, 1), place, 3, 255)
    return Image.fromarray(pixels)


def sound(place, rng):
    return with_burst(rng.normal(0, 0.01, 11_200), place, 100, 0.8), 16_000


def clip(place, rng):
    return with_burst(rng.integers(40, 60, (16, 8, 8, 3), np.uint8), place, 2, 255)


def series(place, rng):
    return with_burst(rng.normal(0, 0.1, 70), place, 3, 5)


@pytest.mark.parametrize(
    ("kind", "make", "name", "place"),
    [
        ("image", picture, "bottom right", {"box": [0.5, 0.6667, 1, 1]}),
        ("audio", sound, "0.50 to 0.60 s", {"seconds": [0.5, 0.6]}),
        ("video", clip, "frames 12 to 13", {"frames": [12, 14]}),
        ("series", series, "steps 50 to 59", {"steps": [50, 60]}),
    ],
)
def test_a_burst_is_found_where_it_is(kind, make, name, place, tmp_path):
    model, rng = fit_to_bursts(kind, make), np.random.default_rng(1)
    first = with_places(model, {"cell": [None, make(0.75, rng)]})[1][0]
    assert (first.part, first.place) == (name, place) and first.effect > 0.3
    if kind == "video":
        miniature_media.write_video(tmp_path / "clip.mp4", np.tile(make(0.75, rng), (1, 4, 4, 1)), fps=8)
        assert with_places(model, {"cell": [tmp_path / "clip.mp4"]})[0][0].place == {"seconds": [1.5, 1.75]}
    if kind == "series":
        padded = np.append(np.full(5, np.nan), make(0.75, rng))
        assert with_places(model, {"cell": [padded]})[0][0].place == {"steps": [55, 65]}
    if kind == "image":
        report = tmp_path / "report.html"
        evaluate(model, {"cell": [make(0.75, rng)]}, [0], protocol="clean", report=report, show_rows=True)
        assert '<i class="raises" style="--strength: 1.0; inset: 66.7% 0.0% 0.0% 50.0%"' in report.read_text("utf-8")
        plain, burst = make(None, rng), make(0.5, rng)
        effects = model.reasons({"cell": [[plain, burst]]}, label=1).set_index("part")["effect"]
        both, *alone = model.predict_proba({"cell": [[plain, burst], [burst], [plain]]})[:, 1]
        np.testing.assert_allclose(effects[["picture 1", "picture 2"]], both - alone, atol=1e-5)


def test_a_picture_that_is_alike_all_over_is_a_reason_as_a_whole():
    shades = [Image.new("RGB", (12, 12), (shade,) * 3) for shade in [*range(20, 35), *range(200, 215)]]
    model = FusionClassifier(encoders={"image": brightest}).fit({"photo": shades}, np.arange(30) // 15)
    assert model.reasons({"photo": shades[-5:-4]})["part"].tolist() == ["photo"]


def test_a_long_recording_loses_the_same_stretch_as_an_array():
    samples = np.random.default_rng(0).normal(size=400_000).astype(np.float32)
    recording, key = Recording(lambda: iter(np.split(samples, 5)), len(samples)), (150_000, 330_000, np.zeros(8))
    expected = np.concatenate([samples[:150_000], np.zeros(180_000), samples[330_000:]])
    np.testing.assert_array_equal(SoundStretches.remove(None, samples, key), expected)
    np.testing.assert_array_equal(np.concatenate(list(SoundStretches.remove(None, recording, key).blocks())), expected)


def test_vectors_give_features_blocks_or_entries_and_a_new_kind_is_one_part(monkeypatch):
    @dataclass
    class Length(Features):
        kind = "length"

        def values(self, table):
            return np.array([[len(cell)] for cell in table.column(self.columns[0])], float)

    monkeypatch.setitem(KINDS.added, "length", Length)
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X = {
        "narrow": rng.normal(size=(80, 4)),
        "wide": rng.normal(size=(80, 64)),
        "bag": 1.0 * (rng.random((80, 30)) < 0.1),
    }
    X["narrow"][:, 2] += 4 * y
    X["wide"][:, 8:12] += 4 * y[:, None]
    X["bag"][:, 17] = 2 * y
    X |= {"bag": scipy.sparse.csr_array(X["bag"]), "word": ["a" * (3 + 9 * label + rng.integers(3)) for label in y]}
    reasons = FusionClassifier({"word": "length"}, random_state=0).fit(X, y).reasons(X, top=30).query("row % 2 == 1")
    totals = reasons.groupby(["modality", "part"])["effect"].sum()
    assert [part for _, part in totals.groupby("modality").idxmax()] == ["bag[17]", "narrow[2]", "wide[8:12]", "word"]


def test_no_copy_reaches_the_cache(colour_model, colours, monkeypatch):
    rows = {name: cells[:2] for name, cells in dict(colours[0]).items()}
    colour_model.predict(rows)
    monkeypatch.setattr(VectorCache, "put", lambda *_: pytest.fail("a copy was cached"))
    assert set(colour_model.reasons(rows, top=30)["modality"]) == set(colour_model.modalities_)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["every-kind", "table-ranks", "table-pdf", "sparse", "own-module"])
def test_a_released_model_gives_reasons_for_clean_and_damaged_rows(name, monkeypatch):
    monkeypatch.chdir(FOLDER)
    model = load(FOLDER / "models" / name, encoders=own_encoders(name), cache=False)
    rows = read_rows(json.loads((FOLDER / "answers" / f"{name}.json").read_text())["rows"])
    reasons = with_places(model, rows)
    assert reasons[0] and all(0 < abs(reason.effect) <= 1 for own in reasons for reason in own)
    json.dumps([reason.place for own in reasons for reason in own])


@pytest.mark.filterwarnings("ignore")
def test_a_turn_is_explained_amid_its_dialogue(monkeypatch):
    monkeypatch.chdir(FOLDER)
    model, rows = load(FOLDER / "models" / "dialogue"), read_rows("dialogues")
    reason = with_places(model, rows)[1][0]
    modality = model.fitted().modalities[model.fitted().names.index(reason.modality)]
    before = model.predict_proba(rows)[1]
    feature = reason.place["features"][0]
    rows[reason.modality][1][feature] = modality.centre[feature]
    assert reason.effect == pytest.approx((before - model.predict_proba(rows)[1])[before.argmax()], abs=1e-6)
