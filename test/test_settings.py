import runpy
from pathlib import Path

import pytest

from aquila_slam import Settings, UserError
from aquila_slam.core.settings import load_settings

REPOSITORY = Path(__file__).parents[1]


def test_later_sources_win(tmp_path):
    (tmp_path / "robot.yaml").write_text("rate: 5\nmax_range: 60\nmin_range: 1\n")
    settings = load_settings(
        tmp_path / "robot.yaml", ["rate=15", "max_range = 70"], rate=20.0, min_range=None
    )
    assert (settings.rate, settings.max_range, settings.min_range) == (20, 70, 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "robot.yaml").write_bytes("# für uns\r\nradar_mount: [1, 0, -0.5, 1e-2]\r\n".encode(encoding))
    assert load_settings(tmp_path / "robot.yaml").radar_mount == (1, 0, -0.5, 0.01)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("max_rnge=3", "Did you mean max_range"),
        ("zzz=3", "Use one of: lidar_topic"),
        ("rate=fast", "rate cannot be 'fast'"),
        ("rate=.nan", "rate cannot be nan"),
        ("rate", "KEY=VALUE"),
        ("min_range=200", "min_range must be less than max_range"),
        ("radar_mount=[1, 2", "Correct the YAML"),
    ],
)
def test_mistakes_are_named(assignment, message):
    with pytest.raises(UserError, match=message):
        load_settings(assignments=[assignment])


def test_the_manual_is_as_the_schema_has_it(capsys):
    runpy.run_path(REPOSITORY / "scripts" / "settings_page.py")
    assert (REPOSITORY / "docs" / "settings.md").read_text() == capsys.readouterr().out


def test_the_shipped_file_holds_the_defaults():
    assert load_settings(REPOSITORY / "config" / "vlp16_esr.yaml") == Settings()
