"""The preset "instant": text with no encoder."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fusewise
from fusewise import FusionClassifier, FusionRegressor
from fusewise.learners.terms import NGrams
from fusewise.modalities.image.kind import Image
from fusewise.modalities.text.ngrams import common_runs, common_share, hash_ngrams, sketch
from fusewise.table.objects import as_table

# The word for bad, the word for good, and words that tell nothing.
LANGUAGES = {
    "English": ("awful", "lovely", "the parcel came on monday and this dress was in a box with my order"),
    "Chinese": ("难吃", "美味", "今天 外卖 送到 我们 晚饭 米饭 包装 老板 时间 朋友"),
    "Hindi": ("खराब", "बढ़िया", "आज खाना हमारा दुकान कपड़े डिब्बा सामान दोस्त समय किताब"),
}


def reviews(rows, seed=0, language="English"):
    rng, (*verdicts, others) = np.random.default_rng(seed), LANGUAGES[language]
    y, space = rng.integers(2, size=rows), "" if language == "Chinese" else " "
    texts = [space.join(rng.permutation([verdicts[own], *rng.choice(others.split(), 7)])) for own in y]
    return pd.DataFrame({"review": texts, "stars": rng.normal(2 * y)}), y


@pytest.fixture(scope="module")
def model():
    X, y = reviews(200)
    X.loc[0, "review"] += " Zbigniew"
    return FusionClassifier(preset="instant").fit(X, y)


@pytest.mark.parametrize(("language", "rows"), [("Chinese", 150), ("Hindi", 150), ("English", 60)])
def test_it_reads_any_language_and_few_rows(language, rows):
    (X, y), (test, truth) = reviews(rows, 0, language), reviews(100, 1, language)
    assert FusionClassifier(preset="instant").fit(X[["review"]], y).score(test[["review"]], truth) > 0.9


def test_it_predicts_numbers_and_tags():
    (X, y), (test, truth) = reviews(150), reviews(100, 1)
    assert FusionRegressor(preset="instant").fit(X[["review"]], 3.5 * y).score(test[["review"]], 3.5 * truth) > 0.8
    tags, true_tags = (np.c_[own, rows["review"].str.contains("dress")] for rows, own in [(X, y), (test, truth)])
    assert FusionClassifier(preset="instant").fit(X[["review"]], tags).score(test[["review"]], true_tags) > 0.9


@pytest.mark.parametrize("garbage", ["qzx vbnkj wpoqi zzkf jjvq", "??? ### 404", "совсем другой язык"])
def test_garbage_is_suspect_and_gets_little_weight(model, garbage):
    test, truth = reviews(100, 1)
    clean, told = model.explain(test), model.explain(test.assign(review=garbage))
    assert (clean["status_review"] == "ok").mean() > 0.95
    assert (told["status_review"] == "suspect").all()
    assert told["weight_review"].mean() < 0.2 < 0.7 < clean["weight_review"].mean()
    assert (told["prediction"] == truth).mean() > 0.75


@pytest.mark.filterwarnings("ignore:The column 'stars' is blank")
def test_garbage_by_itself_gets_about_the_prior(model):
    assert model.explain({"review": ["qzx vbnkj wpoqi aw"], "stars": [np.nan]})["confidence"][0] < 0.65


def test_its_reason_is_the_telling_word(model):
    assert set(model.reasons(reviews(10, 1)[0].assign(stars=1.0), top=1)["part"]) == {"awful", "lovely"}


def test_it_keeps_no_text_and_nothing_of_a_word_that_one_row_has(model, tmp_path):
    model.save(tmp_path)
    saved = b"".join(path.read_bytes() for path in tmp_path.iterdir()).lower()
    assert b"zbigniew" not in saved
    assert b"lovely" not in saved
    predictor = fusewise.load(tmp_path).fitted()
    (ngrams,) = predictor.model.experts[0].blend.learners
    kept = np.union1d(ngrams.keys, predictor.modalities[0].common)

    def share_kept(word):
        return np.isin(next(hash_ngrams([word], range(2, 5), 99)).keys, kept).mean()

    assert isinstance(ngrams, NGrams)
    assert (share_kept("lovely"), share_kept("zbigniew")) == (1, 0)


def test_a_saved_model_predicts_without_pytorch(model, tmp_path):
    model.save(tmp_path)
    program = """import sys, fusewise
print(fusewise.load(sys.argv[1]).predict_proba({"review": ["a lovely dress"], "stars": [1.0]})[0, 1])
assert not {"torch", "transformers", "tokenizers"} & set(sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path])
    assert float(printed) == pytest.approx(model.predict_proba({"review": ["a lovely dress"], "stars": [1.0]})[0, 1])


def test_pictures_are_read_as_under_the_fast_preset_and_a_chosen_encoder_is_used(colours, encoders):
    X, y = colours
    instant, fast = (Image.fit("p", ["photo"], as_table(X), encoders["image"], own) for own in ("instant", "fast"))
    assert instant == fast
    data, _ = FusionClassifier(preset="instant", encoders=encoders).prepare(X[["note"]], y)
    assert data.modalities[0].encoder is not None


def test_a_vowel_sign_does_not_end_a_word():
    keys = next(hash_ngrams(["किताब"], range(2, 5), 99)).keys
    assert (keys & 1 == 0).sum() == 1


@given(st.lists(st.text(max_size=20), min_size=1, max_size=6))
def test_a_sketch_depends_on_its_own_text_alone(texts):
    common = common_runs([f"{text} {number}" for text in texts for number in range(5)])
    np.testing.assert_array_equal(sketch(texts, common), [sketch([text], common)[0] for text in texts])
    assert set(common_share(texts, common)) <= {0, 1}
