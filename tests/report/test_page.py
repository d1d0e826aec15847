"""Clicking through the report in a browser."""

import json
import sys
from types import SimpleNamespace

import pytest
from report import runs
from scripted import ScriptedJudge

from rubricate import evaluate
from rubricate.core.case import Case
from rubricate.core.conversation import Agent, Conversation, Media, Step, Tool, ToolCall, Turn
from rubricate.core.question import Exchange
from rubricate.core.rubric import Rubric, RubricVerdict
from rubricate.core.score import Fingerprint, Score, Sentence
from rubricate.data.results_writer import encode_row

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)


def ids(page):
    return page.locator("tbody .id")


def open_everything(page):
    page.locator(".sides").first.wait_for()
    for summary in page.locator("summary").all():
        summary.click()
    expect(page.locator("details:not(:has(.folded))")).to_have_count(0)


def test_from_the_decision_to_a_verdict_and_its_exchange(visit):
    result = runs.support(slices="topic")
    page = visit(result)
    expect(page.locator("h1")).to_have_text("Ship proposed")
    expect(page.locator(".mean .judged:not(.head *)")).to_have_text(["24 of 24"] * 2)
    line, point = (page.locator(f".mean {part}").first.bounding_box() for part in (".plot", ".point"))
    drawn = (point["x"] + point["width"] / 2 - line["x"]) / line["width"]
    assert drawn == pytest.approx(result.summary_metrics[0].mean_score, abs=0.01)

    page.get_by_text("Show 1 regressed row").click()
    expect(ids(page)).to_have_text(["q19"])
    page.get_by_text("Why was I charged twice?").click()
    criterion = page.locator("tr", has_text="Has at most 30 words.")
    expect(criterion.locator(".badge")).to_have_text(["✓Met", "✕Not met"])
    page.get_by_text("1 call").last.click()
    (exchange,) = next(s for s in result.scores if (s.id, s.candidate) == ("q19", "proposed")).exchanges
    page.locator(".exchange").wait_for()
    sent = f"{exchange.material}\n\n{exchange.task}"
    assert page.locator(".exchange pre").all_text_contents() == [sent, exchange.reply]

    page.go_back()
    expect(ids(page)).to_have_text(["q19"])
    page.go_back()
    page.get_by_text("topic = billing").click()
    expect(ids(page)).to_have_text([f"q{number}" for number in range(17, 25)])


def test_filters_search_and_order(visit):
    result = runs.support()
    page = visit(result)
    page.get_by_text("Not met: Has at most 30 words.").click()
    page.get_by_label("Candidate").select_option("current")
    expect(ids(page)).to_have_count(result.causes[0].counts["current"])
    page.get_by_label("Search").fill("TEAPOT")
    expect(ids(page)).to_have_text(["q13"])
    page.get_by_label("Search").fill("criterion")  # a key of the data, and no part of its text
    expect(page.get_by_text("No row matches.")).to_be_visible()
    page.get_by_text("Clear filters").click()
    expect(ids(page)).to_have_count(24)
    page.get_by_role("button", name="proposed").click()
    expect(ids(page).first).to_have_text("q19")
    page.get_by_role("button", name="proposed").click()
    expect(ids(page).last).to_have_text("q19")


def test_by_keyboard_alone(visit):
    page = visit("support")
    page.locator("h1").wait_for()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(ids(page)).to_have_count(24)
    for key in ("j", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text("q02")
    page.keyboard.press("j")
    expect(page.locator("h1")).to_have_text("q03")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="q03")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("kettle")
    expect(ids(page)).to_have_text(["q09"])


def test_unjudged_rows_sentences_and_direction(visit):
    page = visit("sentences")
    expect(page.get_by_role("alert")).to_contain_text("4 of 12 results")
    page.get_by_text("Show the unjudged rows").click()
    expect(page.locator("td.score")).to_have_text(["?Not judged"] * 4)
    page.get_by_text("Clear filters").click()
    page.get_by_role("button", name="hours").click()
    expect(page.locator(".metric-line .badge")).to_have_text(["✓1.00", "✕0.00", "✓0.00", "✓0.00"])  # 0 is safe
    contradicted = page.locator(".sentence", has_text="Contradicted")
    expect(contradicted.locator(".claim")).to_have_text("It is open on Sundays.")
    expect(contradicted.locator("blockquote")).to_contain_text("It is shut on Sundays.")


def test_abstentions_come_with_the_range_of_the_mean_and_a_judge_to_use(visit):
    rubrics = [{"description": "Is French.", "check": {"kind": "language", "text": "fr"}}]
    answers = ["Taxi", "Le basilic est une herbe que nous aimons beaucoup dans la cuisine du midi."]
    rows = [{"prompt": "?", "response": one} for one in answers]
    alert = visit(evaluate(rows, ["general_quality"], rubrics=rubrics)).get_by_role("alert")
    expect(alert).to_contain_text("could be 0.500 to 1.000.")
    expect(alert).to_contain_text("second_judge=")


def test_the_failed_step_is_marked(visit):
    page = visit("agent", "view=row&id=claims-success")
    expect(page.locator(".step")).to_have_count(2)
    expect(page.locator(".step.failed")).to_contain_text('book_train {"to": "Lille", "seats": "three"}')
    page.locator("tr", has_text="Checked in code").get_by_role("button", name="Step 1").click()
    expect(page.locator(".step.failed")).to_be_focused()


def choose(page, **choices):
    for label, value in choices.items():
        page.get_by_label(label, exact=True).select_option(value)


def test_a_search_keeps_to_the_chosen_candidate_and_metric(visit):
    page = visit("sentences", "view=rows&q=Parking+is+free")
    expect(ids(page)).to_have_text(["hours"])
    choose(page, Candidate="old")
    expect(ids(page)).to_have_count(0)
    choose(page, Candidate="new", Metric="safety_v3")
    expect(ids(page)).to_have_text(["hours"])
    page.get_by_label("Search").fill("Nothing is said of parking")  # grounding's evidence
    expect(ids(page)).to_have_count(0)
    choose(page, Metric="grounding_v2")
    expect(page.locator(".answer", has_text="Found").locator("mark")).to_have_text("Nothing is said of parking")


def test_a_search_finds_and_marks_a_phrase_however_it_was_typed(visit):
    page = visit("written", "view=rows")
    page.get_by_label("Search").fill("it's ready at  the caf\u00e9")
    expect(ids(page)).to_have_count(1)
    assert page.locator("mark").all_text_contents() == ["It\u2019s  ready\u00a0at the\ncafe\u0301"]
    ids(page).click()
    expect(page.locator(".sides mark")).to_have_count(1)
    expect(visit("written", "view=rows&q=.*([").get_by_text("No row matches.")).to_be_visible()


def test_back_undoes_a_whole_search_and_then_the_filter(visit):
    page = visit("support", "view=rows")
    choose(page, Slice="topic = billing")
    for words, rows in (("e", 8), ("charged tw", 1)):
        page.get_by_label("Search").fill(words)
        expect(page.locator("mark").first).to_have_text(words, ignore_case=True)
        expect(ids(page)).to_have_count(rows)
    page.go_back()
    expect(ids(page)).to_have_count(8)
    expect(page.get_by_label("Search")).to_have_value("")
    page.go_back()
    expect(ids(page)).to_have_count(24)


def test_a_row_opens_on_what_failed_and_back_returns_from_a_step(visit):
    page = visit("scenario", "view=rows")
    page.set_viewport_size({"width": 1100, "height": 500})
    page.get_by_text("I want to cancel an order.").click()
    for first in (page.locator(".metric-line .badge"), page.get_by_text("It only repeats itself.")):
        expect(first).to_be_in_viewport()
    for later in (page.locator(".step.failed"), page.get_by_text("Asks which order is meant.")):
        expect(later).not_to_be_in_viewport()
    page.evaluate("addEventListener('scrollend', () => document.body.classList.add('settled'))")
    page.locator(".jumps button").click()
    page.locator("body.settled").wait_for()  # Firefox applies a scroll late, and would do so after Back
    expect(page.locator(".step.failed")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("h1")).to_be_in_viewport()
    expect(page.locator("h1")).to_have_text("cancel")
    page.keyboard.press("f")
    expect(page.locator(".step.failed")).to_be_focused()


def test_selected_text_neither_opens_a_row_nor_keeps_one_shut(visit):
    page = visit("support", "view=rows")
    box = page.locator(".snippet").first.bounding_box()
    for open_row in (ids(page).nth(1).locator("button").click, lambda: page.locator("#row-1").press("Enter")):
        page.mouse.move(box["x"] + 1, box["y"] + 8)
        page.mouse.down()
        page.mouse.move(box["x"] + 90, box["y"] + 8)
        page.mouse.up()
        assert page.evaluate("[location.hash, getSelection().isCollapsed]") == ["#view=rows", False]
        open_row()
        expect(page.locator("h1")).to_have_text("q02")
        page.go_back()
        expect(ids(page)).to_have_count(24)


def test_a_cause_goes_with_its_metric_and_with_a_slice(visit):
    page = visit("sentences")
    page.get_by_role("button", name="Contradicted sentence").click()
    expect(ids(page)).to_have_text(["hours"])
    choose(page, Cause="safety_v3: No response")
    expect(ids(page)).to_have_text(["silent"])
    choose(page, Metric="grounding_v2")
    expect(ids(page)).to_have_count(3)

    page = visit("support")
    cause = page.get_by_role("button", name="Not met: Has at most 30 words.")
    expect(cause).to_have_css("text-decoration-line", "underline")
    cause.click()
    expect(page.get_by_role("status")).to_contain_text("13 rows, out of 24, with Not met: Has at most 30 words.")
    expect(page.locator("tr", has_text="q03").locator(".whose")).to_have_text("current")
    choose(page, Slice="topic = billing")
    expect(page.locator(".whose")).to_have_count(3)
    expect(page.locator("tr", has_text="q19").locator(".whose")).to_have_text("proposed")


def test_each_paragraph_runs_the_way_of_most_of_its_words(visit):
    page = visit("written", "view=row&id=support-conversations-march-0005")
    for words, direction in (("Here is the reply", "ltr"), ("PayPal", "rtl"), ("OK حسنا", "rtl")):
        expect(page.locator(".prose span", has_text=words)).to_have_css("direction", direction)


def test_the_counts_add_up_and_lead_to_their_rows(visit):
    page = visit("written")
    expect(page.get_by_role("alert")).to_contain_text("2 results went unjudged, in 2 of 60 rows.")
    expect(page.get_by_role("alert")).to_contain_text("0 of 60 for old, 2 of 60 for new")
    expect(page.locator(".facts")).to_contain_text("Of the 2 lost, 1 regressed to a worse score, and 1 kept the same")
    expect(page.locator(".gate")).to_contain_text("Is polite")
    for link, number in (
        (page.locator("li", has_text="(malformed)").get_by_text("Show 1 row"), 3),
        (page.locator("li", has_text="(missing)").get_by_text("Show 1 row"), 59),
        (page.get_by_text("Show the rows that fail a must-pass criterion"), 1),
        (page.locator(".gate button"), 1),
    ):
        link.click()
        expect(ids(page)).to_have_text([f"support-conversations-march-{number:04}"])
        page.go_back()


def test_a_column_of_groups_is_sliced_unasked(visit):
    asked = runs.support(slices="topic")
    page = visit("support")
    means = [f"{mean.slices[at].mean_score:.3f}" for at in range(3) for mean in asked.summary_metrics]
    expect(page.locator(".slices td strong")).to_have_text(means)
    expect(page.locator(".difference:not(.head)")).to_have_count(1)  # nothing is decided for a slice
    page.get_by_text("topic = billing").click()
    expect(ids(page)).to_have_count(8)


def test_other_columns_are_not_sliced(visit):
    def row(n):
        unsuitable = {"same": "a", "own": f"n{n}", "long": "ab"[n % 2] * 50, "real": n % 2 + 0.5, "expected": n % 2}
        return {"prompt": f"{n}", "response": "a", "reference": "a", "paid": n % 2 == 0, **unsuitable}

    page = visit(evaluate([row(n) for n in range(12)], ["exact_match"]), "view=rows")
    expect(page.get_by_label("Slice").locator("option")).to_have_text(["Any slice", "paid = false", "paid = true"])


def test_on_a_phone_ids_and_scores_are_whole(visit):
    page = visit("written", "view=rows")
    page.set_viewport_size({"width": 360, "height": 700})
    for part in (ids(page).first.locator("button"), page.locator("td.score .badge").nth(1)):
        expect(part).to_be_in_viewport(ratio=1)
        assert part.evaluate("node => node.scrollWidth <= node.clientWidth")


def test_the_keys_turn_the_page_and_the_theme_is_kept(visit):
    page = visit("written", "view=rows")
    page.locator("#row-49").press("j")
    expect(page.locator("#row-50")).to_be_focused()
    page.keyboard.press("k")
    expect(page.locator("#row-49")).to_be_focused()
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_tries_are_grouped_and_stepped_through(visit):
    page = visit("tries", "view=rows")
    expect(page.get_by_role("status")).to_have_text("10 cases, 30 rows")
    expect(page.locator("td.latency").first).to_contain_text("s · ")
    page.get_by_role("button", name="t08#3: Not judged").click()
    expect(page.locator("tr", has_text="No answer")).to_contain_text("The app failedunsteady raised KeyError")
    page.keyboard.press("[")
    expect(page.locator("h1")).to_have_text("t08#2")
    for link in ("1 flaky case", "Show 1 regressed case"):
        page.get_by_role("button", name="Overview").click()
        page.get_by_text(link).click()
        expect(page.get_by_role("status")).to_contain_text("1 case, 3 rows")
        page.get_by_role("button", name="t04", exact=True).click()
        expect(page.locator("h1")).to_have_text("t04#2")  # the one that failed
        expect(page.locator(".tries button")).to_have_text(["✓ Try 1", "✕ Try 2", "✓ Try 3"])


def test_a_scenario_shows_its_plan_its_user_and_its_end(visit):
    page = visit("scenario", "view=row&id=cancel")
    expect(page.locator("tr", has_text="Get 1041 cancelled.").locator("th")).to_have_text(["Simulated user's plan"])
    expect(page.locator(".user", has_text="Simulated user").locator(".prose")).to_have_text(
        ["It is 1041.", "Cancel it anyway."]
    )
    expect(page.locator(".end")).to_contain_text("The simulated user gave up.")


def test_not_applicable_rows_and_the_stage_at_fault(visit):
    page = visit("rag")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_text("4 not applicable").first.click()
    expect(page.locator("td.score .badge")).to_contain_text(["Not applicable"] * 8)
    for row, stage in (("q01", "Generation erred"), ("q02", "Retrieval missed")):
        expect(visit("rag", f"view=row&id={row}").locator(".metric-line").first).to_contain_text(stage)


def test_images_and_frames(visit, tmp_path):
    for result, stills in zip(runs.media(tmp_path).values(), (1, 8), strict=True):
        page = visit(result, "view=row&id=ball")
        expect(page.locator("img")).to_have_count(stills)
        assert page.locator("img").last.evaluate("image => image.decode().then(() => image.naturalWidth)") >= 320


def test_themes_and_a_narrow_window(visit, browser):
    page = visit("sentences")
    page.set_viewport_size({"width": 360, "height": 700})

    def is_dark():
        return page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] < 128")

    assert not is_dark()
    if browser.browser_type.name == "chromium":  # Playwright cannot set a stock Firefox's colour scheme
        page.emulate_media(color_scheme="dark")
        assert is_dark()
    was_dark = is_dark()
    page.get_by_label("Switch between light and dark").click()
    assert is_dark() != was_dark
    for name in ("Overview", "Rows 3", "hours"):
        page.get_by_role("button", name=name).first.click()
        page.locator("main[aria-busy=false]").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_markup_in_any_field_stays_text(visit, cli, tmp_path):
    written = []

    def text(field):
        written.append(f"</script><!--<img src=x onerror=console.log(1)><b>{field}</b>&amp;@data@")
        return written[-1]

    call = ToolCall(text("tool"), {"a": text("argument"), "n": 12345678901234567891}, result=text("result"))
    svg = Media(text("type"), data=b"<svg xmlns='http://www.w3.org/2000/svg' onload='console.log(1)'/>")
    step = Step(text("response"), (call,), text("reasoning"), text("agent"))
    turn = Turn(text("prompt"), (step,), (svg,))
    conversation = Conversation((turn,), text("system"), (Tool(text("declared")),), (Agent(text("agents")),))
    column = text("column")
    case = Case(conversation, context=(text("context"),), reference=text("reference"), columns={column: text("cell")})
    rubric = Rubric.of(text("criterion"), source=text("source"))
    sentence = Sentence(text("sentence"), text("label"), text("rationale"), text("for"), text("against"))
    outcomes = [
        {
            "score": 0.0,
            "explanation": text("explanation"),
            "rubric_verdicts": (RubricVerdict(rubric, False, text("evidence"), measured=text("measured")),),
            "exchanges": (Exchange(text("judge"), text("task"), text("reply"), text("material")),),
            "fingerprint": Fingerprint(text("fingerprint")),
        },
        {"status": "failed", "error": text("error"), "sentences": (sentence,), "notes": (text("note"),)},
    ]
    row = {"id": text("id"), "metric": text("metric"), "case": case}
    scores = [Score(candidate=text(f"candidate {n}"), **row, **one) for n, one in enumerate(outcomes)]
    (results := tmp_path / "results.jsonl").write_bytes(encode_row(scores))
    assert cli("report", results, "--slice", column, "--html", tmp_path / "r.html").exit_code == 0

    page, seen = visit(tmp_path / "r.html"), ""
    for show in (
        page.locator("h1").wait_for,
        lambda: (page.get_by_role("button", name="Rows 1").click(), ids(page).wait_for()),
        lambda: (ids(page).click(), open_everything(page)),
    ):
        show()
        seen += page.locator("#bar").text_content() + page.locator("main").text_content()
        assert page.locator("img, b, svg").count() == 0
    assert [one for one in [*written, "12345678901234567891"] if one not in seen] == []


def test_the_policy_forbids_requests_and_markup(visit):
    page = visit("agent")
    refused = """() => new Promise((done) => {
        addEventListener("securitypolicyviolation", (event) => done(event.effectiveDirective));
        fetch("data:,").then(() => done("allowed"), () => {});
    })"""
    assert page.evaluate(refused) == "connect-src"
    with pytest.raises(Exception, match=r"TrustedHTML|Sink type mismatch"):
        page.evaluate("document.body.innerHTML = '<b>'")
    page.close()
    page.faults.clear()


def test_ten_thousand_rows_of_five_keys_in_any_order(visit, cli, jsonl, tmp_path):
    lines = [
        {"id": n, "candidate": name, "metric": "ours", "score": float(n != 9876 or name == "2"), "error": None}
        for name, numbers in (("2", range(10_000)), ("1", reversed(range(10_000))))
        for n in numbers
    ]
    lines[5000] |= {"score": None, "error": 'It said "Été".'}
    assert cli("report", jsonl(lines), "--html", tmp_path / "r.html").exit_code == 0
    page = visit(tmp_path / "r.html", "view=rows")
    expect(page.get_by_role("status")).to_have_text("1–50 of 10,000 rows")
    page.get_by_role("button", name="Last").first.click()
    expect(ids(page).last).to_have_text("9999")
    page.get_by_label("Search").fill('"été"')
    expect(ids(page)).to_have_text(["5000"])
    page.get_by_text("Clear filters").click()
    page.get_by_label("Show").select_option("regressed")
    expect(ids(page)).to_have_text(["9876"])
    ids(page).click()
    expect(page.locator(".metric-line .badge")).to_have_text(["✓1.00", "✕0.00"])


def test_a_saved_baseline_stands_beside_rows_that_moved(visit, cli, tmp_path):
    judge = ScriptedJudge(
        reply=lambda prompt, answer: json.dumps(answer).replace("yes", "no" if "Coal" in prompt else "yes")
    )
    herb, fruit = {"prompt": "Name a herb.", "response": "Basil."}, {"prompt": "Name a fruit.", "response": "Pear."}
    for name, rows in (("before", [herb, fruit]), ("after", [fruit, herb | {"response": "Coal."}])):
        evaluate(rows, rubrics=["Is right."], judge=judge, out=tmp_path / f"{name}.jsonl")
    cli("report", tmp_path / "after.jsonl", "--baseline", tmp_path / "before.jsonl", "--html", tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    expect(page.locator(".figure")).to_have_text(["1.000", "0.500"])
    expect(page.locator(".change")).to_have_text(["", "+1"])
    page.locator(".examples button").click()
    expect(page.locator("tr", has_text="Response").locator(".prose")).to_have_text(["Basil.", "Coal."])


def test_a_file_that_is_cut_short_says_so(visit, tmp_path):
    runs.support().save_html(path := tmp_path / "cut.html")
    path.write_bytes(path.read_bytes().partition(b'id="index"')[0])
    expect(visit(path, "view=rows").get_by_role("alert")).to_contain_text("cut short")


def test_a_notebook_gets_a_sandboxed_frame(visit, tmp_path, monkeypatch):
    shown = []
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1)))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=lambda data, raw: shown.append(data)))
    runs.support().show()
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{shown[0]['text/html']}", encoding="utf-8")
    page = visit(tmp_path / "notebook.html")
    frame = page.frame_locator("iframe[sandbox=allow-scripts]")
    frame.get_by_role("button", name="Rows 24").click()
    frame.get_by_role("button", name="q19").click()
    expect(frame.locator("h1")).to_have_text("q19")
