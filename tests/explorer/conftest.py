import os
import random

import numpy as np
import pytest

import wordvane
from wordvane import Vectors

# A sentence takes one word from each column of one topic.
ENGLISH = [
    ("the my your", "cat dog fox horse rabbit", "chased bit saw", "mice birds frogs ducks"),
    ("a one every", "king queen prince duke", "ruled left taxed", "france spain italy egypt"),
    ("we they you", "baked cooked ate", "fresh warm sweet", "bread cake soup rice"),
]
CHINESE = [
    ("学生 老师 孩子", "喜欢 购买", "苹果 香蕉 牛奶 面包 西瓜 葡萄"),
    ("记者 游客 总统", "访问 离开", "北京 上海 中国 日本 法国 德国"),
    ("球员 球队 教练", "参加 赢得", "比赛 联赛 决赛 世界杯 奥运会"),
]
MARKUP = "<img src=x onerror=alert(1)>"
LONG_ID = 2**62 + 1  # JavaScript would round it


def sentences(topics, blank):
    draw = random.Random(1)
    return [
        blank.join(draw.choice(column.split()) for column in draw.choice(topics))
        for _ in range(3000)
    ]


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """One file of each kind that the explorer opens."""
    folder = tmp_path_factory.mktemp("models")
    options = {"loss": "hierarchical", "dim": 16, "epochs": 4, "threads": 1, "subsample": 0}
    english, chinese = sentences(ENGLISH, " "), sentences(CHINESE, "")
    model = wordvane.train(english, validation=english[:200], **options)
    model.save(folder / "english.wv")
    wordvane.train(english, seed=2, **options).save(folder / "again.vec")
    wordvane.train(chinese, tokenizer="chinese", **options).save(folder / "中文.wv")
    wordvane.train_lm(english, order=3).save(folder / "english.arpa")
    wordvane.train_lm(chinese, tokenizer="chinese", order=3).save(folder / "中文-lm.wv")
    wordvane.train_lm(english, order=2, method="mle").save(folder / "mle.wv")
    wordvane.train_lm(english[:500], method="neural", epochs=2, dim=8).save(folder / "neural.wv")
    keys = [MARKUP, "$a$ & $\\b$", "</svg>", "cat", 7, LONG_ID, "nul\0"]
    Vectors(keys, np.random.default_rng(0).normal(size=(len(keys), 3))).save(folder / "odd.wv")
    baskets = [[LONG_ID + item for item in basket] for basket in [(0, 1, 2), (1, 3), (3, 0)] * 30]
    wordvane.train(baskets, **options).save(folder / "items.wv")
    wordvane.train_lm(baskets, order=2, method="mle").save(folder / "items-lm.wv")
    long_words = [
        f"Donaudampfschifffahrtsgesellschafts{end}" for end in ("kapitän", "kasse", "tag")
    ]
    Vectors(long_words, np.eye(3) + 1).save(folder / "long.wv")
    wordvane.train(english, **options | {"subsample": 0.001}).save(folder / "subsampled.wv")
    wordvane.train(english, subwords=True, **options).save(folder / "subwords.wv")
    names = [
        "english.wv",
        "again.vec",
        "中文.wv",
        "english.arpa",
        "中文-lm.wv",
        "mle.wv",
        "neural.wv",
        "odd.wv",
        "items.wv",
        "items-lm.wv",
        "long.wv",
        "subsampled.wv",
        "subwords.wv",
    ]
    return {name: folder / name for name in names}


@pytest.fixture(scope="session")
def explorer(files):
    for module in ("starlette", "uvicorn", "sklearn"):
        pytest.importorskip(module)
    from wordvane.explorer.server import explore

    with explore(*files.values(), port=0, allow_host="proxy.example") as running:
        yield running


@pytest.fixture
def client(explorer):
    import httpx

    with httpx.Client(base_url=explorer.address, timeout=120, trust_env=False) as session:
        yield session


@pytest.fixture
def ask(client):
    def answer(question, **parameters):
        response = client.get(f"api/{question}", params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    return answer


@pytest.fixture
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def require():
    """Skips a test that lacks a program or a font, except in CI, which must have them."""

    def check(is_present, what):
        if not is_present:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")

    return check
