import pytest

from regreen.quarantine.owners import owners_of


@pytest.mark.parametrize(
    ("pattern", "owned", "not_owned"),
    [
        ("*", ["a", "a/b/c.py"], [""]),
        ("*.js", ["a.js", "web/a.js"], ["a.jsx", "a.JS"]),
        ("/build/logs/", ["build/logs/a", "build/logs/b/c"], ["x/build/logs/a", "build/logs"]),
        ("docs/*", ["docs/a.md"], ["docs/b/a.md", "x/docs/a.md"]),
        ("apps/", ["apps/a", "x/apps/b/c"], ["apps", "webapps/a"]),
        ("**/logs", ["logs/a", "x/y/logs/b/c"], ["catalogs/a"]),
        ("/src/**/test_?.py", ["src/test_a.py", "./src/a/b/test_a.py"], ["src/test_ab.py"]),
        ("/src/**", ["src/a", "src\\a\\b"], ["src"]),
        ("app/[id]/", ["app/[id]/page.tsx"], ["app/i/page.tsx"]),
        (r"my\ notes", ["my notes/a"], ["my"]),
    ],
)
def test_patterns_match_as_on_github(pattern, owned, not_owned):
    assert [path for path in owned + not_owned if owners_of(f"{pattern} @shop", path)] == owned


def test_the_last_readable_line_wins_even_with_no_owner():
    text = (
        "\ufeff* @all\r\n# a.py @nobody\r\n*.py @org/python dev@example.com # why\r\n"
        "/free/\r\n!a.py @negated\r\na.py not-an-owner\r\n"
    )
    assert owners_of(text, "a.py") == ("@org/python", "dev@example.com")
    assert owners_of(text, "a.go") == ("@all",)
    assert owners_of(text, "free/a.py") == ()
