from datetime import timedelta

import pytest

from regreen.errors import RegreenError
from regreen.settings import Settings


def test_by_default_everything_is_local_and_kept_for_ever():
    settings = Settings.from_environment({"REGREEN_CLICKHOUSE_URL": "", "REGREEN_RETENTION_DAYS": "off"})
    assert settings == Settings(home=settings.home)
    assert settings.home.is_absolute()


def test_settings_are_read_and_their_passwords_are_not_shown(tmp_path):
    settings = Settings.from_environment(
        {
            "REGREEN_HOME": str(tmp_path),
            "REGREEN_CLICKHOUSE_URL": "https://ci:hunter2@clickhouse.example/ci",
            "REGREEN_DATABASE_URL": "postgres://ci:hunter2@postgres.example/ci",
            "REGREEN_RETENTION_DAYS": "365",
            "REGREEN_LOG_RETENTION_DAYS": " 30 ",
        }
    )
    assert (settings.home, settings.retention, settings.log_retention) == (
        tmp_path,
        timedelta(365),
        timedelta(30),
    )
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("REGREEN_RETENTION_DAYS", "0"),
        ("REGREEN_LOG_RETENTION_DAYS", "3 months"),
        ("REGREEN_CLICKHOUSE_URL", "tcp://ci:hunter2@clickhouse.example"),
        ("REGREEN_CLICKHOUSE_URL", "https://ci:12/hunter2@clickhouse.example"),
        ("REGREEN_CLICKHOUSE_URL", "https://ci:hunter2"),
        ("REGREEN_DATABASE_URL", "mysql://ci:hunter2@mysql.example/ci"),
    ],
)
def test_a_bad_value_names_its_variable_and_no_password(name, value):
    with pytest.raises(RegreenError, match=name) as error:
        Settings.from_environment({name: value})
    assert "hunter2" not in str(error.value)


def test_a_data_folder_that_cannot_be_made_is_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RegreenError, match="Set REGREEN_HOME"):
        Settings(home=tmp_path / "file" / "home").make_home()
