"""The responses of each route, for valid and invalid requests."""

import json
import re

import pytest

from spacy_stance.errors import InputError, ModelError
from spacy_stance.service import schemas
from spacy_stance.service.endpoints import Endpoints, check_model_names, load_endpoints
from tests.jobs.stub_pipeline import SPANISH
from tests.text.test_obfuscated_language import OBFUSCATIONS

SECRET = "confidential"
JSON = {"Content-Type": "application/json"}


def post_request(client, path="/stance", **body):
    response = client.post(path, content=json.dumps(body), headers=JSON)
    assert response.status_code == 200, response.text
    return response.json()["results"]


@pytest.mark.parametrize("about", [None, "the rain"])
def test_stance_returns_detector_predictions_in_order(client, endpoints, about):
    texts = ["we hate coal today.", "we love tea", "", "we love tea", "cut \ud83d", "lol " * 3000]
    results = post_request(client, texts=texts, targets=["tea", " coal", "tea"], about=about)
    for text, result in zip(texts, results, strict=True):
        assert list(result) == ["tea", " coal"]
        for target, prediction in result.items():
            [expected] = endpoints.stance.detector.predict_pairs([(text, target)], about=about)
            assert prediction == {
                "label": expected.label,
                "score": pytest.approx(expected.score, abs=1e-4),
                "scores": pytest.approx(expected.scores, abs=1e-4),
                "relevance": expected.relevance,
            }
    assert post_request(client, texts=[], targets=["tea"]) == []


def test_humor_returns_rater_scores_and_null_for_other_language(client, humor_nlp):
    joke, foreign, insult = post_request(
        client, "/humor", texts=["we love tea", SPANISH, "we hate coal"]
    )
    assert joke == pytest.approx(humor_nlp("we love tea")._.humor_scores, abs=1e-4)
    assert (joke["is_humor"], foreign, insult["is_humor"]) == (True, None, False)


def test_humor_returns_pipe_evidence_when_requested(client, endpoints):
    text = "we love tea. we hate coal."
    rating, empty, foreign = post_request(
        client, "/humor", texts=[text, "", SPANISH], evidence=True
    )
    [expected] = endpoints.humor.rater.predict_texts([text], evidence=True)
    [sentence] = rating["evidence"]
    assert sentence == pytest.approx(vars(expected.evidence[0]), abs=1e-4)
    assert text[sentence["start_char"] : sentence["end_char"]] == "we hate coal."
    assert (empty["evidence"], foreign, "flagged" in rating) == ([], None, False)


def test_humor_flags_offense_at_or_above_threshold(client):
    texts = ["we love tea", "we hate coal", "", SPANISH]
    for threshold, expected in [(2, [False, True, False]), (0, [True, True, True])]:
        *ratings, foreign = post_request(client, "/humor", texts=texts, threshold=threshold)
        assert ([rating["flagged"] for rating in ratings], foreign) == (expected, None)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("threshold", 5.1),
        ("threshold", -1),
        ("threshold", True),
        ("threshold", float("nan")),
        ("evidence", "yes"),
    ],
)
def test_humor_error_names_invalid_option(client, field, value):
    response = client.post("/humor", content=json.dumps({"texts": [], field: value}), headers=JSON)
    assert (response.status_code, response.json()["detail"].split(":")[0]) == (422, field)


def test_stance_returns_null_for_unsupported_language(client, backbone, monkeypatch):
    monkeypatch.setattr("spacy_stance.models.stance.languages._ENGLISH_ENCODERS", {str(backbone)})
    foreign, english = post_request(client, texts=[SPANISH, "we love tea"], targets=["tea"])
    assert (foreign, english["tea"]["label"]) == (None, "favor")
    assert post_request(client, texts=["ok"], targets=["tea"], about="Новая фреска") == [None]


def test_humor_returns_skip_reason_and_rates_mixed_language_text(client):
    texts = [SPANISH, f"we hate coal. {SPANISH}", "we love tea"]
    body = client.post("/humor", json={"texts": texts, "threshold": 1}).json()
    reason = "The text's language is 'es', and the model reads only 'en'."
    assert body["skip_reasons"] == [reason, None, None]
    assert [result and result["flagged"] for result in body["results"]] == [None, True, False]


def test_load_endpoints_loads_multilingual_model_for_auto(new_pretrained, create_client):
    endpoints = load_endpoints(None, "none")
    assert endpoints.stance.detector.multilingual_shim.is_loaded
    [result] = post_request(create_client(endpoints), texts=[SPANISH], targets=["tea"])
    expected = new_pretrained(pretrained="multilingual")(SPANISH)._.stance("tea")
    assert result["tea"]["scores"] == pytest.approx(expected.scores, abs=0.02)


def test_load_endpoints_raises_if_multilingual_weights_are_corrupt(new_pretrained, tmp_path):
    (tmp_path / "pretrained/stance/multilingual/weights.safetensors").write_bytes(b"")
    with pytest.raises(ModelError, match="To serve English alone, use `model='base'`"):
        load_endpoints("auto", "none")


def test_load_endpoints_loads_both_raters_for_auto(new_pretrained_rater):
    rater = load_endpoints("none", None).humor.rater
    assert [shim.is_loaded for shim in rater.shims] == [True, True]
    assert not load_endpoints("none", None, language="en").humor.rater.multilingual_shim.is_loaded


def test_load_endpoints_raises_if_multilingual_rater_is_corrupt(new_pretrained_rater, tmp_path):
    (tmp_path / "pretrained/humor/multilingual/weights.safetensors").write_bytes(b"")
    with pytest.raises(ModelError, match="use `rater='base'`"):
        load_endpoints("none", "auto")


def test_disabled_endpoint_returns_404(create_client, pipeline_directory):
    client = create_client(load_endpoints("none", pipeline_directory))
    assert post_request(client, "/humor", texts=["we love tea"])[0]["is_humor"]
    assert client.post("/stance", json={"texts": [], "targets": ["tea"]}).status_code == 404
    assert (
        create_client(Endpoints(None, None)).post("/humor", json={"texts": []}).status_code == 404
    )


def test_model_loading_rejects_disabled_unknown_or_missing_models(stance_model):
    with pytest.raises(InputError, match="nothing to serve"):
        check_model_names("none", "none")
    with pytest.raises(ModelError, match="`rater`"):
        check_model_names(None, "funniest")
    with pytest.raises(ModelError, match="has no humor_rater"):
        load_endpoints("none", str(stance_model))


@pytest.mark.parametrize(
    ("change", "expected_detail"),
    [
        ({"texts": SECRET}, "texts: Input should be a valid list"),
        ({"texts": ["fine", [SECRET]]}, "texts[1]: Input should be a valid string"),
        ({"texts": ["fine", None]}, "texts[1]"),
        ({"texts": [SECRET * 100_000]}, "texts[0]: String should have at most 1000000"),
        ({"texts": [SECRET] * 10_001}, "at most 10000 items"),
        ({"texts": [SECRET * 80_000], "targets": ["a"] * 200}, "192,000 pairs"),
        ({"targets": []}, "targets: List should have at least 1"),
        ({"targets": ["tea"] * 1001}, "at most 1000 items"),
        ({"targets": ["tea", " "]}, "targets[1] is empty"),
        ({"targets": [SECRET + "\ud83d"]}, "targets[0]"),
        ({"targets": [f"{SECRET} " * 50]}, "targets[0] is empty or too long"),
        ({"about": f"{SECRET} " * 50}, "about is too long"),
        ({f"a {SECRET} text": 1}, "A field is unknown. Send a JSON object with only: texts, t"),
        ({"target": SECRET}, "The field 'target' is unknown"),
        ({"threshold": 1}, "The field 'threshold' is unknown"),
    ],
)
def test_stance_returns_422_without_echoing_input(client, change, expected_detail):
    body = {"texts": [SECRET], "targets": ["tea"]} | change
    response = client.post("/stance", content=json.dumps(body), headers=JSON)
    assert response.status_code == 422
    assert expected_detail in response.json()["detail"]
    assert SECRET not in response.text


@pytest.mark.parametrize("body", [b"", b'{"texts": ["confidential', b'["confidential"]', b"\xe9"])
def test_humor_rejects_body_that_is_not_json_object(client, body):
    response = client.post("/humor", content=body, headers=JSON)
    assert response.status_code in (400, 422)
    assert SECRET not in response.json()["detail"]


def test_humor_returns_413_with_or_without_content_length(client):
    body = b" " * (schemas.MAX_BODY_BYTES + 1)
    declared = client.post("/humor", content=body, headers=JSON)
    assert declared.status_code == 413
    assert "16,000,000" in declared.text
    assert client.post("/humor", content=iter([body]), headers=JSON).status_code == 413


@pytest.mark.parametrize(("error", "status"), [(RuntimeError, 500), (InputError, 422)])
def test_model_exception_leaks_no_text_to_response_or_log(
    client, endpoints, monkeypatch, caplog, error, status
):
    def raise_error(pairs, **options):
        raise error(pairs)

    monkeypatch.setattr(endpoints.stance.detector, "predict_pairs", raise_error)
    response = client.post("/stance", json={"texts": [SECRET], "targets": ["tea"]})
    assert response.status_code == status
    assert ("RuntimeError" in caplog.text) == (status == 500)
    assert SECRET not in response.text + caplog.text


def test_ready_returns_503_and_health_200_while_loading(create_client):
    client = create_client(endpoints=None)
    assert [client.get(path).status_code for path in ("/health", "/ready")] == [200, 503]
    assert client.post("/humor", json={"texts": ["tea"]}).status_code == 503
    assert create_client().get("/ready").status_code == 200


def test_metrics_count_requests_texts_and_batches(client):
    post_request(client, "/humor", texts=["we love tea", "we hate tea", SPANISH])
    client.get(f"/{SECRET}")
    metrics = client.get("/metrics").text
    assert SECRET not in metrics
    assert set(metrics.splitlines()) >= {
        'spacy_stance_requests_total{path="/humor",status="200"} 1.0',
        'spacy_stance_requests_total{path="other",status="404"} 1.0',
        'spacy_stance_request_seconds_count{path="/humor"} 1.0',
        'spacy_stance_texts_total{path="/humor",result="answer"} 2.0',
        'spacy_stance_texts_total{path="/humor",result="null"} 1.0',
        "spacy_stance_batch_texts_sum 3.0",
        'spacy_stance_queued_requests{lane="small"} 0.0',
    }


def test_docs_route_requires_no_token_or_external_host(create_client):
    client = create_client(token="a" * 16)
    description = client.get("/openapi.json").json()
    assert set(description["paths"]) == {"/stance", "/humor", "/health", "/ready", "/metrics"}
    assert description["paths"]["/stance"]["post"]["security"] == [{"HTTPBearer": []}]
    page = client.get("/docs")
    links = re.findall(r'(?:src|href)="(.*?)"', page.text)
    assert [client.get(link).status_code for link in links] == [200] * 3
    assert all(link.startswith("/docs-files/") for link in links)
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]


def test_humor_rates_obfuscated_english_like_predictor(client, endpoints):
    obfuscated = OBFUSCATIONS["circled"]("we all hate the people who live here")
    [rating] = post_request(client, "/humor", texts=[obfuscated])
    [expected] = endpoints.humor.predictor.rate_texts([obfuscated])
    assert rating["offense"] == pytest.approx(expected.offense, abs=1e-4)


def test_load_endpoints_loads_both_models_on_device(pipeline_directory):
    endpoints = load_endpoints(pipeline_directory, None, "cpu")
    assert endpoints.stance.detector.shim.device == endpoints.humor.rater.shim.device == "cpu"


@pytest.mark.filterwarnings(r"ignore:\[W095\]")  # spaCy's version mismatch warning
def test_humor_returns_the_categories_in_the_openapi_schema(create_client, root):
    endpoints = load_endpoints("none", root / "tests/released/format-3/pipeline")
    with create_client(endpoints) as client:
        [rating] = post_request(client, "/humor", texts=["we hate tea"])
        schema = client.get("/openapi.json").json()["components"]["schemas"]["HumorResult"]
    expected = ["hate", "threat", "insult", "profanity"]
    assert list(rating["categories"]) == expected
    assert list(schema["properties"]["categories"]["properties"]) == expected
