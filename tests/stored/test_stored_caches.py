"""Caches as released versions wrote them. They are never regenerated: every later release must keep their replies."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from judges.helpers import Run, question

from rubricate.judges.calls.cache import Cache
from rubricate.judges.providers.base import Reply

STORED = Path(__file__).parent


def replies_in(folder):
    with closing(sqlite3.connect(folder / "replies.sqlite")) as database:
        return dict(database.execute("SELECT key, reply FROM replies"))


@pytest.mark.parametrize("attempt", range(10))
def test_several_openers_convert_format_1_at_once_and_lose_nothing(tmp_path, attempt):
    shutil.copy(STORED / "format-1/replies.sqlite", tmp_path)
    before = replies_in(tmp_path)
    [(key, text)] = before.items()
    together = threading.Barrier(6)

    def use(number):
        with closing(Cache(tmp_path)) as cache:
            together.wait()
            cache.put(bytes([number]), Reply("new", model="m"))
            return cache.get(key)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(use, range(6))) == [Reply(text)] * 6
    assert replies_in(tmp_path) == before | {bytes([number]): "new" for number in range(6)}


def test_format_2_keeps_each_replys_model_and_which_model_answers_now(tmp_path):
    shutil.copy(STORED / "format-2/replies.sqlite", tmp_path)
    asked = [question("Answered by the earlier model."), question("Answered by the later model.")]
    run = Run(asked, judge="openai:m", base_url="http://127.0.0.1:1/v1", cache=tmp_path, max_calls=0)
    assert run.kinds == ["budget", "answered"]
    assert run.results[1].exchanges[0].model == "later"
