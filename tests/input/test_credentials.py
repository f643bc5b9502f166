import json

import pytest

from dialogentail.logs.credentials import without_credentials
from tests.input.shapes import called, said

KEY = "made-up-123"


NAMES = """Authorization proxy-authorization x-api-key apiKey OPENAI_API_KEY x-goog-api-key Cookie set-cookie password
client_secret aws_secret_access_key access_token HF_TOKEN token private_key Ocp-Apim-Subscription-Key
request.headers.authorization credentials.user"""


@pytest.mark.parametrize("name", NAMES.split())
def test_a_credential_is_dropped_by_its_name(name):
    assert without_credentials({"a": [{name: KEY, "b": 1}]}) == {"a": [{"b": 1}]}


@pytest.mark.parametrize(
    "value",
    [
        json.dumps({"a": json.dumps({"api_key": KEY, "b": "kept"})}),
        repr({"auth": {"user": KEY}, "b": "kept"}),
        [{"name": "Authorization", "value": KEY}, {"name": "Accept", "value": "kept"}],
        [["x-api-key", KEY], ["accept", "kept"]],
        [{"key": "http.request.header.authorization", "value": {"stringValue": KEY}}, "kept"],
        {"headers.0.name": "Cookie", "headers.0.value": KEY, "headers.1.name": "Accept", "headers.1.value": "kept"},
        f"Accept: kept\nAuthorization: Bearer {KEY}",
        f"/v1/generate?key={KEY}&alt=kept",
        f'{{"b": "kept", "password": "{KEY}", "cut sho',
        f"Client(api_key='{KEY}', b='kept')",
    ],
)
def test_a_credential_is_found_however_it_is_written(value):
    cleaned = json.dumps(without_credentials(value))
    assert KEY not in cleaned
    assert "kept" in cleaned


def test_innocent_fields_stay_as_they_are():
    names = "max_tokens total_tokens token_count eos_token author keywords key session_id password_policy secretary"
    record = dict.fromkeys([*names.split(), "user_api_key_alias", "prior_authorization", "authorization_code"], "x")
    record |= {"token": 12, "has_password": True, "logprobs": [{"token": "Hi", "logprob": -1}]}
    record |= {"cell": '{"max_tokens":  9}', "note": "Your password: reset it under Settings."}
    assert without_credentials(record) is record


def test_no_row_source_or_message_shows_a_key(read, refusal, save, cli):
    secret = {"api_key": KEY}
    messages = [said("user", "a"), called("f", json.dumps(secret)), said("tool", json.dumps(secret))]
    [example] = read([{"headers": secret, "messages": [*messages, called("f", json.dumps(secret)) | {"content": "b"}]}])
    assert len(example.sources) == 2
    assert KEY not in repr(example)
    for bad in ({"input": secret, "output": "b"}, {"messages": [secret]}, {"log": secret, **secret}):
        outcome = cli("inspect", save([bad]))
        assert outcome.status == 2
        assert KEY not in outcome.out + outcome.err + refusal([bad])
