import json
import re
import shutil
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from foldstack_stacking import charts
from foldstack_stacking.engine import stack
from foldstack_stacking.metrics import get_metric
from foldstack_stacking.report import render_report, words
from foldstack_stacking.truth import Truth
from tests.support.problems import Toy

MARKUP = '</script><a href="x">m</a>'


def report_of(toy, oof):
    y = toy.y if toy.task == "regression" else np.searchsorted(toy.classes, toy.y)
    folds = np.arange(toy.rows) % 5
    result = stack(oof, y, folds, task=toy.task, metric=toy.metric, effort="quick")
    truth = Truth(toy.task, toy.metric, y, folds[:, None], len(toy.classes))
    features = pd.DataFrame(toy.x[: toy.rows])
    return result, render_report(result, truth, title=MARKUP, classes=toy.classes, features=features, notes=[MARKUP])


def own_part(report):
    return report.replace(charts.plotly_bundle().read_text(encoding="utf-8"), "")


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
@pytest.mark.parametrize("members", [1, 3])
def test_the_report_states_the_score_and_needs_no_other_file(task, members):
    toy = Toy(task)
    result, report = report_of(toy, {f"model {seed}": toy.arrays(seed)[0] for seed in range(members)})
    page = own_part(report)
    assert len(report) - len(page) > 1_000_000
    assert words.score(result.cv_score) in page
    assert "Where the stack is weakest" in page
    assert re.findall(r'(?:src|href)="([^"]*)"', page) == ["data:,"]
    bars = json.loads(re.search(r'<script type="application/json">(.*?)</script>', page)[1])["data"][0]
    assert dict(zip(bars["customdata"], bars["x"], strict=True)) == pytest.approx(result.contributions)


@pytest.mark.parametrize(("metric", "loss"), [("f1", "wrong decisions"), ("brier", "brier score")])
def test_time_ordered_folds_are_diagnosed_on_the_rows_that_the_stack_was_validated_on(metric, loss):
    toy = Toy()
    y, folds = np.searchsorted(toy.classes, toy.y), np.arange(toy.rows) // 80 - 1
    oof = {f"model {seed}": np.where(folds < 0, np.nan, toy.arrays(seed)[0]) for seed in range(3)}
    result = stack(oof, y, folds, task="binary", metric=metric, effort="quick", ordered=True)
    report = render_report(result, Truth("binary", metric, y, folds[:, None], 2, ordered=True), title="Later")
    assert f"({loss}, on {result.summary()['rows']} out-of-fold rows)" in own_part(report)


def test_a_held_model_is_named_with_its_evidence():
    toy = Toy()
    oof = {f"model {seed}": toy.arrays(seed)[0] for seed in range(4)} | {"inverted": 1 - toy.arrays(9)[0]}
    assert "<strong>inverted</strong>: " in own_part(report_of(toy, oof)[1])


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_in_a_browser_the_charts_are_drawn_offline_and_names_stay_text():
    from playwright.sync_api import sync_playwright

    toy = Toy()
    report = report_of(toy, {MARKUP[9:]: toy.arrays(0)[0], MARKUP: toy.arrays(1)[0], "--chart-1": toy.arrays(2)[0]})[1]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        errors = []
        page.on("pageerror", errors.append)
        page.set_content(report)
        page.wait_for_function("document.querySelectorAll('.chart[data-drawn]').length === 4")
        assert {MARKUP[9:], "--chart-1"} < set(page.locator(".chart").first.locator("text").all_text_contents())
        assert page.locator("h1").text_content() == MARKUP
        assert (page.locator("a").count(), errors) == (0, [])


def test_figures_keep_their_leading_digits_at_any_size():
    assert list(map(words.score, [0.1234567, 123456.7, 1.2e-7, None])) == ["0.12346", "123,457", "1.2e−07", "–"]  # noqa: RUF001
    assert list(map(words.change, [0.001234, 1234.5, 0.0])) == ["+0.0012", "+1,234", "0"]


def test_history_leaves_a_very_weak_start_off_its_scale():
    def chart(*scores):
        stacks = [(number, datetime(2030, 1, 1), score, score + 0.01) for number, score in enumerate(scores)]
        return charts.history_chart(get_metric("rmse"), stacks).figure["layout"]["yaxis"]

    low, high = chart(1.0, 0.31, 0.30, 0.30, 0.29, 0.29)["range"]
    assert low < 0.29 and 0.32 < high < 0.4
    assert "range" not in chart(0.33, 0.31, 0.30, 0.30, 0.29, 0.29)
