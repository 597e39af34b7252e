"""HTML pages link to audio by default, and show a notice if they embed it."""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.helpers import MODEL_V2_PATH, create_speech_project, invoke_cli, read_demo_rows
from tests.inference.support import FRENCH_CLIP_PATH

RENDERS_FIGURES = True

EMBEDDED_AUDIO_NOTICE = "This page contains audio."
INFERENCE_COMMANDS = ["predict", pytest.param("diarize", marks=pytest.mark.network)]


def get_linked_audio_paths(page_path):
    urls = re.findall(r'<audio[^>]* src="([^"#]*)', page_path.read_text())
    return {(page_path.parent / unquote(url)).resolve() for url in urls}


def create_project(directory):
    return create_speech_project(directory, select={"method": "all"})


@pytest.fixture(scope="module", params=["evaluate", "audit"])
def default_report_path(request, tmp_path_factory):
    project = create_project(tmp_path_factory.mktemp("default_report"))
    return Path(project.run_command(request.param, evaluate__audit=True)["report"])


@pytest.mark.slow
def test_report_links_audio_by_default(default_report_path):
    corpus_paths = set(map(Path, read_demo_rows(8)["path"]))
    assert get_linked_audio_paths(default_report_path) & corpus_paths


@pytest.mark.slow
def test_report_embeds_no_audio_by_default(default_report_path):
    assert "data:audio" not in default_report_path.read_text()
    assert EMBEDDED_AUDIO_NOTICE not in default_report_path.read_text()


@pytest.mark.slow
def test_embed_audio_setting_embeds_audio_with_notice(tmp_path):
    result = create_project(tmp_path).run_command("evaluate", evaluate={"embed_audio": True})
    report_html = Path(result["report"]).read_text()
    assert "data:audio/mpeg" in report_html
    assert EMBEDDED_AUDIO_NOTICE in report_html


@pytest.mark.slow
def test_embed_audio_flag_applies_to_audit_report(speech_project):
    assert invoke_cli(*speech_project.build_arguments("audit"), "--embed-audio").exit_code == 0
    assert (
        "data:audio/mpeg"
        in next(speech_project.runs_directory.rglob("audit/report.html")).read_text()
    )


@pytest.mark.parametrize("command", INFERENCE_COMMANDS)
def test_inference_page_links_audio_by_default(tmp_path, command):
    page_path = tmp_path / "page.html"
    invoke_cli(command, "--model", MODEL_V2_PATH, FRENCH_CLIP_PATH, "--html", page_path)
    assert get_linked_audio_paths(page_path) == {FRENCH_CLIP_PATH}


@pytest.mark.parametrize("command", INFERENCE_COMMANDS)
def test_inference_page_embeds_audio_with_notice(tmp_path, command):
    page_path = tmp_path / "page.html"
    options = ("--html", page_path, "--embed-audio")
    invoke_cli(command, "--model", MODEL_V2_PATH, FRENCH_CLIP_PATH, *options)
    assert "data:audio/mpeg" in page_path.read_text()
    assert EMBEDDED_AUDIO_NOTICE in page_path.read_text()
