import sys

import pytest

from rubricate import UsageError
from rubricate.core.loading import load_object


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)


def test_a_file_runs_once(tmp_path):
    write(tmp_path, once="a = b = object()")
    assert load_object("once.py:a") is load_object(f"{tmp_path}/once.py:b")


def test_two_versions_of_an_app_each_get_their_own_modules(tmp_path):
    for version in ("one", "two"):
        write(tmp_path / version, app="from wording import TEXT", wording=f"TEXT = {version!r}")
    assert [load_object("one/app.py:TEXT"), load_object("two/app.py:TEXT")] == ["one", "two"]


def test_a_file_in_a_package_and_a_module(tmp_path):
    write(tmp_path / "my_shop", __init__="", agent="from .stock import COUNT", stock="COUNT = 3")
    assert load_object("my_shop/agent.py:COUNT") == load_object("my_shop.stock:COUNT") == 3


def test_a_file_named_like_a_loaded_module(tmp_path):
    write(tmp_path, json="MINE = 1")
    assert load_object("json.py:MINE") == 1
    assert hasattr(sys.modules["json"], "dumps")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("fine.py", "is not FILE.py:NAME"),
        ("absent.py:f", "there is no file absent.py"),
        ("fine.py:anser", "Did you mean 'answer'"),
        ("broken.py:f", r"ZeroDivisionError: division by zero \(broken.py, line 2\)"),
        ("no_such_module:f", "No module named 'no_such_module'"),
    ],
)
def test_errors_name_the_cause(tmp_path, spec, message):
    write(tmp_path, fine="answer = 1", broken="\n1 / 0")
    with pytest.raises(UsageError, match=message):
        load_object(spec)
