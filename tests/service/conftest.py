from tests.fake_github.fixtures import github, shop  # noqa: F401
from tests.service.fixtures import served  # noqa: F401
