"""The kind `text`."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, cast

import numpy as np

from fusewise import limits
from fusewise.encoders.base import Architecture, Encoder, EncoderChoice, Pretrained
from fusewise.encoders.runtime import Runtime
from fusewise.modalities.base import INSTANT, TEXTS, Corruption, Encoded, Inputs, Originals, Parts, Status
from fusewise.modalities.media import sources
from fusewise.modalities.media.base import Media, sample_cells
from fusewise.modalities.media.sources import Unreadable
from fusewise.modalities.text import embedding, languages
from fusewise.modalities.text.damages import TEXT_DAMAGES
from fusewise.modalities.text.ngrams import SAMPLED_FOR_RUNS, SKETCH_WIDTH, common_runs, sketch
from fusewise.modalities.text.parts import HashedWords, Words
from fusewise.modalities.text.vocabulary import read_vocabulary
from fusewise.table.table import Table

# Strings are text, and not categories, if they are long on average.
_SENTENCE_WORDS = 3
_SENTENCE_CHARACTERS = 30
# Short strings are text if they seldom repeat: many distinct values, or phrases that are nearly all distinct.
_MANY_VALUES = 20
_MANY_VALUES_SHARE = 0.5
_PHRASE_WORDS = 2
_DISTINCT_PHRASES_SHARE = 0.9

_TOKEN_CHARACTERS = 4  # about, in English
_SAMPLED_TEXTS = 512  # from which a column's language is told
_MULTILINGUAL_ENCODERS = {  # by preset; each knows about 50 languages
    "fast": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "default": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "best": "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
}


@dataclass
class Text(Media):
    """A column of free text, read by a pretrained language model."""

    kind = "text"
    architecture = Architecture(
        "text", "fusewise.modalities.text.network:TextNetwork", exported="fusewise.modalities.text.windows:ExportedText"
    )
    default_encoders: ClassVar = {
        "fast": "sentence-transformers/all-MiniLM-L6-v2",
        "default": "intfloat/e5-small-v2",
        "best": "sentence-transformers/all-mpnet-base-v2",
    }
    damages = TEXT_DAMAGES
    request_form = "scalar"
    stress_rows = 256
    batch_size = 2048  # the network sorts them by length and forms smaller batches
    slow_to_decode = False

    scripts: list[str] | None = None  # those that the encoder reads, or that training had. None takes any
    names_emoji: bool = False  # whether each emoji is replaced with its name, for an encoder that knows none

    @classmethod
    def recognises(cls, table: Table, column: str) -> bool:
        """Sentences, or short strings that seldom repeat. Short ones that repeat are categories."""
        if not sources.mostly(table, column, _may_be_text):
            return False
        texts = [_as_text(cell).strip().casefold() for cell in table.column(column)]
        words = np.mean([len(languages.split_words(text)) for text in texts])
        characters = np.mean([len(text) for text in texts])
        distinct = len(set(texts))

        sentences = words >= _SENTENCE_WORDS or characters > _SENTENCE_CHARACTERS
        many_values = distinct > max(_MANY_VALUES, _MANY_VALUES_SHARE * len(texts))
        distinct_phrases = words >= _PHRASE_WORDS and distinct > _DISTINCT_PHRASES_SHARE * len(texts)
        return bool(sentences or many_values or distinct_phrases)

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        """Unless the user chose the encoder, it is the preset's for English, or else its multilingual one."""
        if encoder is None and preset == INSTANT:
            return cast(Self, HashedText.fit(name, columns, table, encoder, preset))
        texts = [_as_text(cell) for cell in sample_cells(table, columns[0], _SAMPLED_TEXTS)]
        if encoder is None and not languages.are_english(texts):
            encoder = _MULTILINGUAL_ENCODERS[preset]
        modality = super().fit(name, columns, table, encoder, preset)
        found = modality.encoder
        if not isinstance(found, Pretrained):
            return modality
        if found.settings["dense"]:
            found = replace(found, weights=embedding.dense_weights(found))
        vocabulary = read_vocabulary(found.files(), found.revision)
        scripts = sorted({"LATIN", *vocabulary.scripts, *languages.common_scripts(texts)})
        return replace(modality, encoder=found, scripts=scripts, names_emoji=not vocabulary.knows_emoji)

    @classmethod
    def is_preset(cls, encoder: Encoder) -> bool:
        """Whether a preset may choose this encoder, for English or for other languages."""
        return super().is_preset(encoder) or encoder.choice in _MULTILINGUAL_ENCODERS.values()

    @classmethod
    def settings(cls, encoder: Pretrained, table: Table, column: str, preset: str) -> dict[str, Any]:
        """The settings of `TextNetwork`, as the model's own files state them."""
        plain = embedding.plain_settings(encoder)
        if encoder.choice in cls.default_encoders.values():  # their other files add nothing, and may not be cached
            return plain
        return plain | embedding.sentence_settings(encoder, plain["window"])

    @classmethod
    def items(cls, cell: Any, table: Table) -> list[Any]:
        """A cell is one text."""
        return [cell]

    def source(self, cell: Any, table: Table) -> str:
        """The cell's text. Runs of white space, which differ between systems and editors, become one space."""
        text = _as_text(cell)
        if len(text) > limits.MAX_CHARACTERS:
            raise Unreadable(f"the text has {len(text):,} characters, and the limit is {limits.MAX_CHARACTERS:,}")
        if self.names_emoji and not text.isascii():
            text = languages.name_emoji(text)
        return " ".join(text.split())

    def is_suspect(self, source: str) -> bool:
        """Whether most of a text is in a script that the encoder cannot read."""
        return self.scripts is not None and languages.main_script(source) not in (None, *self.scripts)

    def cost(self, encoded: Encoded) -> float:
        """From the texts' mean length."""
        return float(np.mean([len(text) for text in encoded.inputs[TEXTS]])) / _TOKEN_CHARACTERS

    def describe(self, column: str) -> str:
        """It names the encoder, if that is one of those which are chosen by the text's language."""
        return f"text, read by {self.encoder.choice}" if self.is_preset(self.encoder) else self.kind

    def decode(self, source: str) -> str:
        """The text itself: the network tokenises it."""
        return source

    def representations(
        self, sources: dict[int, tuple[bytes, Any]], rows: int, corruption: Corruption | None
    ) -> Inputs:
        """The texts themselves, for n-grams."""
        texts = np.full(rows, "", object)
        for row, (digest, source) in sources.items():
            texts[row] = self.prepare(corruption, digest, source)
        return {TEXTS: texts}

    def noise_at(self, epsilon: float, style: str) -> tuple[str, float, float]:
        """The PDF paper's noise for text, in every style: a tenth of the words is blanked for each unit of epsilon."""
        return "blanked words", min(1.0, epsilon / 10), 1.0

    def parts(self, originals: Originals) -> Parts:
        """Its words."""
        return Words(self, originals, _as_text)

    def preview(self, row: Table) -> dict[str, str]:
        """The text of a table's one row."""
        return {"text": _as_text(row.column(self.columns[0])[0])}


@dataclass
class HashedText(Text):
    """Text under the preset "instant". It has no encoder: its vectors are sketches of its n-grams."""

    encoder: None = field(default=None, kw_only=True)  # type: ignore[assignment]
    common: np.ndarray = field(kw_only=True)  # the `common_runs` of the training texts

    @classmethod
    def fit(cls, name: str, columns: list[str], table: Table, encoder: EncoderChoice | None, preset: str) -> Self:
        """Learn which scripts and runs of characters are usual in the column."""
        texts = [_as_text(cell) for cell in sample_cells(table, columns[0], SAMPLED_FOR_RUNS)]
        scripts = sorted(languages.common_scripts(texts[:: 1 + len(texts) // _SAMPLED_TEXTS]))
        return cls(name, columns, scripts or None, width=SKETCH_WIDTH, common=common_runs(texts))

    def describe(self, column: str) -> str:
        """It says that no encoder reads the column."""
        return "text, read as n-grams"

    def parts(self, originals: Originals) -> Parts:
        """Its words."""
        return HashedWords(self, originals, _as_text, self.common)

    def encode(self, table: Table, runtime: Runtime, corruption: Corruption | None = None) -> Encoded:
        """Each row's text, its sketch and its status."""
        skimmed = self.skim(table, corruption)
        status = np.where(skimmed.status == Status.SKIPPED, np.int8(Status.OK), skimmed.status)
        return replace(skimmed, vectors=sketch(skimmed.inputs[TEXTS], self.common), status=status)


def _may_be_text(cell: Any) -> bool:
    """True for a string, a sentence in UTF-8 bytes as HDF5 gives it, and a list of objects, such as a chat."""
    if isinstance(cell, bytes):
        text = _as_text(cell)
        is_decoded = "\ufffd" not in text and "\0" not in text
        return is_decoded and len(languages.split_words(text)) >= _SENTENCE_WORDS  # a path or an id may name the class
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim == 1):
        return all(isinstance(item, dict) for item in cell)
    return isinstance(cell, str)


def _as_text(cell: Any) -> str:
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    return text.encode(errors="replace").decode()  # without lone surrogates, which tokenisers refuse
