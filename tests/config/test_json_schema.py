"""The JSON Schema that `slid schema` prints."""

import json
import re

import pytest

from tests.helpers import invoke_cli


@pytest.fixture(scope="module")
def schema():
    return json.loads(invoke_cli("schema").stdout)


def test_corpus_is_the_only_required_key(schema):
    assert schema["required"] == ["corpus"]


def test_schema_omits_internal_registry_key(schema):
    assert '"registry":' not in json.dumps(schema)


@pytest.mark.parametrize("kind", ["hs_nmr", "kaldi"])
def test_schema_includes_component_kind(schema, kind):
    assert f'"{kind}"' in json.dumps(schema)


@pytest.mark.parametrize("option_name", ["breeding_probability", "checkpoint", "trees"])
def test_schema_includes_component_option(schema, option_name):
    assert f'"{option_name}"' in json.dumps(schema)


def test_all_schema_references_resolve(schema):
    referenced_names = set(re.findall(r'"#/\$defs/([^"]*)', json.dumps(schema)))
    assert referenced_names <= set(schema["$defs"])
