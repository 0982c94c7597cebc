"""Wrote 0.1.0/: small models in format 1, rows that are clean or damaged, and the models' answers for them.

It runs only at commit 0961e8d. From a checkout of that, with av<19.2: PYTHONPATH=tests python PATH/TO/write.py
"""

import json
import os
import tempfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from unittest import mock

import av
import miniature
import miniature_media
import numpy as np
import pandas as pd
import scipy.sparse
import torch
from fusewise.training import experts
from PIL import Image
from recording import FOLDER, NEAR_TIE, answers, description, own_encoders, read_rows

from fusewise import FusionClassifier, load, methods

COLOURS = np.array(list(miniature.WORDS))
QUICK = "epochs=6:hidden=8:learning_rate=0.02"
rng = np.random.default_rng(0)


def draw_classes(count):
    """Classes of unequal size, so that the prior has no tie."""
    return rng.permutation(np.resize([0, 0, 0, 1, 1, 2], count))


def mislead(codes, share=0.12):
    """The class that a modality shows. It is sometimes wrong, so that probabilities stay away from 0 and 1."""
    return np.where(rng.random(len(codes)) < share, rng.integers(3, size=len(codes)), codes)


def write_rows(name, clean, cases):
    """Each clean row, then one row for each case: a clean row with some cells replaced."""
    records = [{"case": "clean"} | record for record in clean]
    for place, (case, cells) in enumerate(cases.items()):
        records.append({"case": case} | clean[place % len(clean)] | cells)
    write_json(f"rows/{name}.json", {column: [record[column] for record in records] for column in records[0]})


def write_json(path, content):
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items()]
    Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n")


# Views


def make_views(count):
    codes, world = draw_classes(count), np.random.default_rng(1)
    views = {}
    for name, width, signal in (("first", 8, 1.0), ("second", 3, 1.2), ("third", 50, 0.4)):
        means = signal * world.standard_normal((3, width))
        views[name] = (means[mislead(codes)] + rng.standard_normal((count, width))).round(3)
    views["first"][:, 7] = np.exp(views["first"][:, 7]).round(3)  # skewed, so that ranks differ from standard scores
    return views, codes


def write_view_rows():
    views, _ = make_views(8)
    clean = [{name: view[row].tolist() for name, view in views.items()} for row in range(8)]
    cases = {"all missing": dict.fromkeys(views), "only third": {"first": None, "second": None}}
    for name, view in views.items():
        width = view.shape[1]
        damaged = {
            "slightly noisy": view[0] + rng.standard_normal(width),
            "noisy": view[1] + 3 * rng.standard_normal(width),
            "very noisy": view[2] + 10 * rng.standard_normal(width),
            "drifted": view[3] + 4,
            "one wild cell": np.r_[900, view[4, 1:]],
            "two wild cells": np.r_[900, -900, view[5, 2:]],
            "three wild cells": np.r_[900, -900, 900, view[6, 3:]],
            "all cells wild": 1e6 * view[7],
            "zeros": np.zeros(width),
        }
        cases |= {f"{name} {damage}": {name: cells.round(3).tolist()} for damage, cells in damaged.items()}
        cases[f"{name} with a gap"] = {name: [None, *view[0, 1:].tolist()]}
        cases[f"{name} missing"] = {name: None}
    cases["all noisy"] = {name: cases[f"{name} very noisy"][name] for name in views}
    write_rows("views", clean, cases)


# A plain table


def make_table(count):
    codes = draw_classes(count)
    days = pd.to_timedelta(60 * mislead(codes) + rng.integers(120, size=count), "D")
    table = pd.DataFrame(
        {
            "age": (40 + 9 * mislead(codes) + rng.normal(0, 8, count)).round(),
            "price": [f"{price:,.2f}" for price in np.exp(7 + mislead(codes) + rng.normal(0, 0.8, count))],
            "joined": (pd.Timestamp("2024-01-01") + days).strftime("%d/%m/%Y"),
            "town": np.array(["Leeds", "York", "Bath"])[mislead(codes, 0.5)],
            "member": mislead(codes, 0.6) > 0,
        }
    )
    for name in ("au1", "au2", "au3", "au4"):
        table[name] = (mislead(codes) + rng.standard_normal(count)).round(3)
    table.loc[2::7, "age"] = np.nan
    table.loc[3::9, "town"] = None
    return table, COLOURS[codes]


def write_table_rows():
    table, _ = make_table(10)
    face = ["au1", "au2", "au3", "au4"]
    cases = {
        "unseen category": {"town": "Oslo"},
        "category in capitals": {"town": " LEEDS "},
        "gap that training had": {"age": None},
        "gap that training lacked": {"price": None, "joined": None},
        "one wild cell": {"age": 99999},
        "extreme cell": {"age": 130},
        "all cells wild": {"age": -99999, "price": "900,000,000.00", "joined": "25/12/1850"},
        "later date": {"joined": "03/04/2025"},
        "tabular missing": dict.fromkeys(table.columns.drop(face)),
        "face missing": dict.fromkeys(face),
        "face with one wild cell": {"au2": -5000},
        "face noisy": dict(zip(face, [7, -6, 9, -4])),
        "face zeros": dict.fromkeys(face, 0),
        "all missing": dict.fromkeys(table.columns),
    }
    write_rows("table", json.loads(table.to_json(orient="records")), cases)


# A sparse view that is too wide to be made dense


def make_counts(count):
    codes, counts = draw_classes(count), np.zeros((count, 50_000))
    for row, code in enumerate(codes):
        np.add.at(counts[row], 997 * (10 * code + rng.integers(25, size=30)), 1)
    return counts, codes


def write_sparse_rows():
    counts, _ = make_counts(10)
    counts[6] = 0
    counts[7, 997 * 12] = 1e5
    counts[8] *= 1e4
    counts[9] = np.roll(counts[9], 1)
    cases = ["clean"] * 6 + ["zeros", "one wild cell", "all cells wild", "unseen features"]
    places = [axis.tolist() for axis in counts.nonzero()]
    words = {"shape": counts.shape, "places": places, "values": counts[counts != 0].tolist()}
    write_json("rows/sparse.json", {"case": cases, "words": words})


# Dialogues


def make_dialogues(count):
    """A dialogue's first row shows its mood best."""
    moods, turns = np.repeat(draw_classes(count), 4), np.arange(4 * count)
    clearness = np.where(turns % 4 == 0, 3, 0.5)[:, None]
    columns = {"scene": turns // 4, "who": rng.choice(["Ann", "Bo", "Cy"], len(turns))}
    for name in ("voice", "face"):
        columns[name] = (clearness * np.eye(4)[moods] + rng.standard_normal((len(turns), 4))).round(3)
    return columns, moods


def write_dialogue_rows():
    columns, _ = make_dialogues(3)
    clean = [{name: cells[row].tolist() for name, cells in columns.items()} for row in range(12)]
    cases = {
        "voice missing": {"voice": None},
        "no speaker": {"who": None},
        "no dialogue": {"scene": None},
        "all missing": {"voice": None, "face": None},
        "all cells wild": {"face": [900, -900, 900, 900]},
    }
    write_rows("dialogues", clean, cases)


# Media, in lossless formats at the encoders' own sample rate, so that decoding gives the same numbers everywhere


def write_picture(path, pixels):
    Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8)).save(path)
    return str(path)


def write_sound(path, samples):
    return str(miniature_media.write_sound(Path(path), np.clip(samples, -1, 1)))


def write_clip(path, frames, samples=None):
    with av.open(str(path), "w") as file:
        track = file.add_stream("ffv1", rate=25)
        track.height, track.width, track.pix_fmt = 16, 16, "bgr0"
        sound_track = None if samples is None else file.add_stream("pcm_s16le", rate=16_000, layout="mono")
        for time, pixels in enumerate(np.clip(frames, 0, 255).astype(np.uint8)):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 25)
            file.mux(track.encode(frame))
        file.mux(track.encode())
        if sound_track:
            miniature_media._mux_sound(file, sound_track, samples, 16_000)
    return str(path)


def picture(code, side=24):
    return rng.normal(60, 20, (side, side, 3)) + rng.uniform(60, 140) * np.eye(3)[code]


def sound(code):
    return miniature_media.tone(300 * 2**code * rng.uniform(0.9, 1.1), 0.25) + rng.normal(0, 0.02, 4000)


def frames(code):
    return np.linspace(0.5, 1, 10)[:, None, None, None] * picture(code, 16)


def make_media(folder, count):
    codes, records = draw_classes(count), []
    for row, shown in enumerate(np.transpose([mislead(codes) for _ in range(5)])):
        words = rng.choice(miniature.WORDS[COLOURS[shown[1]]], 3)
        record = {
            "photo": write_picture(folder / f"{row}.png", picture(shown[0])),
            "note": f"it looks like {' '.join(words)}",
            "sound": write_sound(folder / f"{row}.wav", sound(shown[2])),
            "clip": write_clip(folder / f"{row}.mkv", frames(shown[3]), sound(shown[4])),
            "size": round(codes[row] + rng.standard_normal(), 3),
        }
        records.append(record)
    return records, COLOURS[codes]


def write_media_rows():
    clean, _ = make_media(Path("media"), 6)
    Path("media/broken.bin").write_text("This is no picture, sound or clip.\n")
    stripes = np.arange(24)[:, None, None] // 4 % 2 * np.ones((24, 24, 3))
    pictures = {
        "noisy": picture(0) + rng.normal(0, 120, (24, 24, 3)),
        "black": 0 * stripes,
        "pure red": np.full((24, 24, 3), [255, 0, 0]),
        "pure green": np.full((24, 24, 3), [0, 255, 0]),
        "yellow": np.full((24, 24, 3), [255, 255, 0]),
        "magenta stripes": stripes * [255, 0, 255],
        "wide": picture(2, 48)[:20],
    }
    notes = {
        "misspelt": "it lxoks lqke frxg grzss",
        "off topic": "the quarterly report is late again",
        "in another script": "это похоже на море",
        "one word": "sky",
        "one word repeated": "fire " * 40,
        "longer than a window": "it looks like sea sky ice " * 30,
    }
    sounds = {
        "noisy": sound(1) + rng.normal(0, 0.4, 4000),
        "silent": np.zeros(4000),
        "shrill": miniature_media.tone(6000, 0.25) + rng.normal(0, 0.002, 4000),
        "longer than a window": np.r_[sound(2), np.zeros(160_000), sound(2)],
    }
    clips = {
        "without sound": (frames(1), None),
        "noisy": (frames(0) + rng.normal(0, 90, (10, 16, 16, 3)), sound(0) + rng.normal(0, 0.2, 4000)),
        "backwards": (frames(2)[::-1], sound(2)),
        "flashing": (np.resize([[255, 0, 255], [0, 255, 0]], (10, 1, 1, 3)) * np.ones((16, 16, 3)), sound(1)),
    }
    cases = {f"note {name}": {"note": note} for name, note in notes.items()}
    for name, pixels in pictures.items():
        cases[f"photo {name}"] = {"photo": write_picture(f"media/{name.replace(' ', '-')}.png", pixels)}
    for name, samples in sounds.items():
        cases[f"sound {name}"] = {"sound": write_sound(f"media/{name.replace(' ', '-')}.flac", samples)}
    for name, clip in clips.items():
        cases[f"clip {name}"] = {"clip": write_clip(f"media/{name.replace(' ', '-')}.mkv", *clip)}
    for column in ("photo", "sound", "clip"):
        cases[f"{column} unreadable"] = {column: "media/broken.bin"}
    cases |= {f"{column} missing": {column: None} for column in clean[0]}
    cases["photo absent"] = {"photo": "media/absent.png"}
    cases["size wild"] = {"size": 1e6}
    cases["photo unfamiliar and alone"] = dict.fromkeys(clean[0]) | cases["photo pure green"]
    cases["all unfamiliar"] = cases["photo pure green"] | cases["note one word repeated"] | cases["sound shrill"]
    cases["all missing"] = dict.fromkeys(clean[0])
    write_rows("media", clean, cases)


# Models and their answers


def forcing(scaling, **settings):
    """Makes each modality's expert take this scaling, which the search would choose only on particular data."""
    search = experts.search

    def forced(candidates, *arguments):
        if "standard" not in candidates:  # the joint expert has no scaling of its own
            return search(candidates, *arguments)
        return search({scaling: candidates[scaling]}, *arguments)._replace(**settings)

    return mock.patch.object(experts, "search", forced)


def mark_near_ties(model, rows, columns):
    """Replaces each label, set and status that a small change of the scores or of the limits would alter."""
    fitted, encoded = model.fitted(), model.encode(rows)
    limits, noise = fitted.sentry.limits, np.random.default_rng(0)
    for factor in (0.99, 1.01) * 20:
        fitted.sentry.limits = limits * factor
        answer = fitted.answer(encoded)
        shape = answer.probabilities.shape
        moved = answer.probabilities * noise.uniform(0.995, 1.005, shape) + noise.uniform(0, 1e-4, shape)
        answer = replace(answer, probabilities=moved)
        if answer.scores is not None:
            scores = answer.scores + torch.from_numpy(noise.uniform(-0.005, 0.005, answer.scores.shape))
            answer = replace(answer, alone=fitted.alone(mock.Mock(scores=scores), encoded.present))
        others = {name: cells for name, cells in fitted.columns(answer).items() if name.startswith(("pred", "status"))}
        others |= {f"set_{coverage}": fitted.sets(answer, coverage) for coverage in (0.7, 0.9)}
        for name, cells in others.items():
            columns[name] = [own if own == other else NEAR_TIE for own, other in zip(columns[name], cells)]


def fit(name, X, y, **parameters):
    parameters.setdefault("encoders", own_encoders(name) or None)
    return FusionClassifier(**parameters, cache=False).fit(X, y)


def record(name, table, model):
    model.save(f"models/{name}")
    Path(f"models/{name}/.saving").unlink()
    model, rows = load(f"models/{name}", encoders=own_encoders(name), cache=False), read_rows(table)
    columns = json.loads(json.dumps(answers(model, rows)), parse_float=lambda text: round(float(text), 6))
    mark_near_ties(model, rows, columns)
    write_json(f"answers/{name}.json", {"rows": table, "description": description(model)} | columns)


def write_model(name, table, X, y, **parameters):
    record(name, table, fit(name, X, y, **parameters))


def write_view_models():
    X, y = make_views(90)
    X["second"][::9] = np.nan
    for name in methods.METHODS:
        method = {"auto": "auto", "only": "only:first"}.get(name, f"{name}:{QUICK}")
        write_model(name, "views", X, y, method=method)
    variants = {
        "auto-codes-mix": f"auto-codes:mix=true:alpha=0.4:{QUICK}",
        "pdf-linear-loss": "pdf:target=loss:hidden=0:epochs=6:learning_rate=0.02",
        "pdf-relative-entropy": f"pdf:calibration=relative:certainty=entropy:holo=false:{QUICK}",
        "dynmm-soft": f"dynmm:hard=false:{QUICK}",
    }
    for name, method in variants.items():
        write_model(name, "views", X, y, method=method)
    write_model("class-weights", "views", X, y, class_weight={2: 4.0})
    write_model("balanced-booleans", "views", X, y == 2, class_weight="balanced")
    write_model("one-modality", "views", {"third": X["third"]}, y)
    write_model("own-module", "views", X, y)
    write_model("own-module-tuned", "views", X, y, method=f"late:{QUICK}:validation=0", finetune=True)
    few = [list(y[1:]).index(code) + 1 for code in range(3)]
    write_model("one-row-a-class", "views", {name: view[few] for name, view in X.items()}, y[few])
    for scaling in ("standard", "plain", "rank", "unit", "root", "relevant"):
        with forcing(scaling):
            write_model(f"scaling-{scaling}", "views", X, y)
    with forcing("standard", gamma=0.125, ridge=1e-4):
        model = fit("float64", {"first": X["first"], "second": X["second"]}, y)
    assert any(expert["precise"] for expert in model.fitted().model.config["experts"])
    record("float64", "views", model)


def write_table_models():
    X, y = make_table(120)
    face = {"face": ["au1", "au2", "au3", "au4"]}
    with forcing("standard"):
        write_model("table-and-group", "table", X, y, modalities=face)
    with forcing("rank"):  # categories give tied quantiles
        write_model("table-ranks", "table", X, y)
    write_model("table-pdf", "table", X, y, modalities=face, method=f"pdf:{QUICK}")
    counts, y = make_counts(12)
    write_model("sparse", "sparse", {"words": scipy.sparse.csr_array(counts)}, y)


def write_dialogue_model():
    roles = {"scene": "dialogue", "who": "speaker"}
    model = fit("dialogue", *make_dialogues(30), modalities=roles, method="cross-entropy:epochs=4:hidden=8")
    for weights in model.fitted().model.parameters():  # coarse weights compress to a fraction of their size
        weights.copy_((weights * 16).round() / 16 + 0.0)
    record("dialogue", "dialogues", model)


def write_media_models(scratch):
    records, y = make_media(scratch, 60)
    X = pd.DataFrame(records)
    text, image = miniature.save_text_encoder(scratch / "text"), miniature.save_image_encoder(scratch / "image")
    whisper = miniature_media.save_whisper(scratch / "whisper")
    wav2vec2 = miniature_media.save_wav2vec2(scratch / "wav2vec2")
    both, pair = {"text": text, "image": image}, X[["photo", "note"]]
    write_model("every-kind", "media", X, y, encoders=both | {"audio": whisper})
    write_model("image-and-text", "media", pair, y, encoders=both)
    write_model("wav2vec2", "media", X[["sound", "size"]], y, encoders={"audio": wav2vec2})
    write_model("video-fast", "media", X[["clip"]], y, encoders=both, modalities={"clip": "video"}, preset="fast")
    write_model("own-function", "media", X[["note", "size"]], y)
    write_model("tuned-auto", "media", X[["note", "size"]], y, encoders={"text": text}, finetune=True)
    write_model("tuned-pdf", "media", pair, y, encoders=both, finetune=True, method=f"pdf:{QUICK}:encoder_rate=0.002")


if __name__ == "__main__":
    os.environ["FUSEWISE_BFLOAT16"] = "0"
    torch.manual_seed(0)
    for part in ("answers", "media", "models", "rows"):
        (FOLDER / part).mkdir(parents=True)  # refuses to write over the models
    os.chdir(FOLDER)
    write_view_rows()
    write_table_rows()
    write_sparse_rows()
    write_dialogue_rows()
    write_media_rows()
    write_view_models()
    write_table_models()
    write_dialogue_model()
    with tempfile.TemporaryDirectory() as scratch:
        write_media_models(Path(scratch))
