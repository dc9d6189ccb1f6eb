from tests.history.samples import RED, bundle
from tests.history.schema_page import DOCS, EXAMPLES, render


def test_the_schema_page_matches_the_real_views(history):
    page = (DOCS / "schema.md").read_text(encoding="utf-8")
    assert page == render(history), "Run: python -m tests.history.schema_page"


def test_every_example_query_finds_something(history, repository, ask):
    history.add(repository, [bundle(1, sha="same"), bundle(3, RED, sha="same")])
    assert [question for question, query in EXAMPLES.items() if not ask(query)] == []
