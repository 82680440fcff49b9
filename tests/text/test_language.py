import pytest
from hypothesis import given
from hypothesis import strategies as st

from spacy_stance.datasets.synthetic import read_asset_table
from spacy_stance.errors import InputError
from spacy_stance.text.language import (
    find_most_frequent_language,
    normalize_language_tag,
    resolve_language,
)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("No me fío de estas vacunas", "es"),
        ("Ich bin gegen das Tempolimit.", "de"),
        ("@sam Je déteste cette réforme 😡 https://t.co/x", "fr"),
        ("我反对这个计划", "zh"),
        ("Я против", "ru"),
        ("मुझे यह योजना पसंद नहीं है", "hi"),
        ("yeh sadak kab theek hogi bhai", "hi"),
        ("Sou contra", "pt"),
        ("Bin dagegen", "de"),
        ("Mala idea", "es"),
        ("Péssima ideia", "pt"),
        ("Qu'ils s'en aillent", "fr"),
        ("J'adore", "fr"),
        ("J'approuve", "fr"),
        ("the wifi here is ekdum bakwas", "hi"),
        ("Viva l'Italia", "it"),
        ("Schlechte Idee", "de"),
        ("Vergogna", "it"),
        ("Nein", "de"),
        ("Atomkraft Nein Danke", "de"),
        ("Não Concordo", "pt"),
        ("Très Bonne Idée", "fr"),
        ("贵州也是", "zh"),
        ("やっぱり現金が一番", "ja"),
        ("Serikali imeshindwa kabisa kutatua tatizo la maji katika kijiji chetu", "sw"),
        ('<p><a href="https://example.org/about" class="user link">Estoy en contra</a></p>', "es"),
        ("Я против этого".encode().decode("latin-1"), "ru"),
        (repr("我反对这个计划".encode()), "zh"),
    ],
)
def test_resolve_language_detects_other_languages(text, code):
    assert resolve_language(text) == code


@pytest.mark.parametrize(
    "text",
    [
        "",
        "lol",
        "Nope",
        "meh",
        "d'oh",
        "Thank you Dr. Sarkar for the jab",
        "nah bruh",
        "no cap fr fr",
        "Love it ❤",
        "🤬🤬",
        "#maga @sam",
        "ಠ_ಠ",
        "die",
        "Damn Björn",
        "Thanks José García",
        "François Müller stinks",
        "Visit São Paulo",
        "José Mourinho Out",
        "Yes @José_García",
        "see example.fr/politique/la-reforme-des-retraites",
        "bad r/de u/el_gato",
        "The word 猫 means cat, or so I was told",
    ],
)
def test_resolve_language_returns_english_for_short_text_and_slang(text):
    assert resolve_language(text) == "en"


def test_resolve_language_returns_english_for_every_behavioral_case(root):
    files = (root / "assets/behaviour" / name for name in ("cases.tsv", "everyday.tsv"))
    texts = [case["text"] for path in files for case in read_asset_table(path)]
    assert [text for text in texts if resolve_language(text) != "en"] == []


def test_resolve_language_uses_context_only_for_short_text():
    assert resolve_language("Nein", "Soll das Freibad sonntags geöffnet sein?") == "de"
    assert resolve_language("No, I would rather it did not", "Soll das Freibad öffnen?") == "en"


def test_resolve_language_returns_default_only_for_short_text():
    texts = ["ok", "👍", "Super!", "I would rather it did not", "Estoy en contra"]
    assert [resolve_language(text, default="de") for text in texts] == [
        "de",
        "de",
        "de",
        "en",
        "es",
    ]


@pytest.mark.parametrize(("text", "default"), [("Super Sache", "de"), ("bahut sundar", "hi")])
def test_resolve_language_returns_default_for_unreliable_english_score(text, default):
    assert resolve_language(text, default=default) == default


def test_find_most_frequent_language_ignores_short_texts():
    assert (
        find_most_frequent_language(["ok", "lol", "👍", "Ich bin gegen das Tempolimit."] * 3)
        == "de"
    )
    assert (
        find_most_frequent_language(["Estoy en contra"]) == find_most_frequent_language([]) == "en"
    )


@pytest.mark.parametrize(
    ("tag", "code"),
    [("en-US", "en"), ("EN", "en"), ("eng", "en"), ("pt_BR", "pt"), ("cmn-Hans", "zh")],
)
def test_normalize_language_tag_returns_language_code(tag, code):
    assert normalize_language_tag(tag) == code


@pytest.mark.parametrize("tag", ["", "english", "zz", "und", "en--US", 3])
def test_normalize_language_tag_rejects_invalid_tag(tag):
    with pytest.raises(InputError, match="`language` must be a BCP 47 tag"):
        normalize_language_tag(tag)


@given(st.text(st.characters()))
def test_resolve_language_returns_code_for_any_text(text):
    assert resolve_language(f"el gato {text}\ud83d\x00\x85").isalpha()
