from tests.fake_github.fixtures import github, shop  # noqa: F401
