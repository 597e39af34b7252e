"""`--html` overwrites only pages that slid generated."""

import pytest

from tests.helpers import MODEL_V2_PATH, get_cli_error, invoke_cli
from tests.inference.support import FRENCH_CLIP_PATH

INPUT_ARGUMENTS = ("--model", MODEL_V2_PATH, FRENCH_CLIP_PATH)


@pytest.mark.parametrize("command", ["predict", pytest.param("diarize", marks=pytest.mark.network)])
def test_generated_page_can_be_overwritten(tmp_path, command):
    arguments = (command, *INPUT_ARGUMENTS, "--html", tmp_path / "page.html")
    assert invoke_cli(*arguments).exit_code == 0
    assert invoke_cli(*arguments).exit_code == 0


@pytest.mark.parametrize("command", ["predict", "diarize"])
def test_user_page_is_not_overwritten(tmp_path, command):
    page_path = tmp_path / "index.html"
    page_path.write_text("<title>Our lab</title>")
    assert "not overwritten" in get_cli_error(command, *INPUT_ARGUMENTS, "--html", page_path)
    assert page_path.read_text() == "<title>Our lab</title>"
