import pytest

from benchmarks.figures import Figure, table
from benchmarks.pages import publish


def test_a_page_gets_the_table_without_targets_or_sentences(tmp_path):
    page = tmp_path / "any.md"
    page.write_text("Before.\n\n<!-- part -->\nstale\n<!-- end -->\n\nAfter.\n")
    printed = table([Figure("speed", 0.5, at_least=2), Figure("share", 40, "%")])
    assert "≥ 2× MISSED" in printed
    publish("part", f"A sentence.\n{printed}\n", tmp_path)
    assert page.read_text() == (
        "Before.\n\n<!-- part -->\n\n| figure | measured |\n| --- | --- |\n"
        "| speed | 0.5× |\n| share | 40% |\n\n<!-- end -->\n\nAfter.\n"
    )
    with pytest.raises(ValueError, match="no page"):
        publish("another", printed, tmp_path)
