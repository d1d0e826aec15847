import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

import pytest
from report import runs
from scripted import ScriptedJudge
from viewer.shop import change, labels, opened, rows, run, run_with_criteria

import rubricate

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)


def settled(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page


def press(page, key, saved):
    settled(page).keyboard.press(key)
    expect(page.locator(".saved")).to_contain_text(saved)


def row_of(viewer, run_id, row="q0"):
    return f"{viewer.address}?run={run_id}#view=row&id={row}"


def test_one_key_labels_a_row_or_a_sentence_with_a_note_and_undo(serve, tab):
    page = tab(row_of(serve(), run()))
    press(page, "d", "Saved: q0, pass")
    page.keyboard.press("e")
    expect(page.locator(".current .note")).to_be_focused()
    page.keyboard.type("we do have a car park\n")
    page.keyboard.press("n")
    press(page, "a", "Saved: q0, a sentence, fail")
    assert {key: (one.label, one.note) for key, one in labels().items()} == {
        ("q0", None): ("pass", "we do have a car park"),
        ("q0", "Parking is free."): ("fail", None),
    }
    press(page, "u", "Undone: q0, a sentence, no label")
    press(page, "u", "Undone: q0, pass")
    assert [(one.label, one.note) for one in labels().values()] == [("pass", None)]
    page.reload()
    expect(page.locator(".whole .disagree")).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize("browser", ["Chromium"], indirect=True)  # Playwright cannot tap in a stock Firefox
def test_a_criterion_is_labelled_by_touch(serve, tab):
    page = tab(row_of(serve(), run_with_criteria()), has_touch=True, viewport={"width": 390, "height": 800})
    page.locator("tr", has_text="Greets the customer.").get_by_role("button", name="Disagree").tap()
    expect(page.locator(".saved")).to_contain_text("a criterion, pass")
    assert labels()["q0", "Greets the customer."].label == "pass"
    page.get_by_role("button", name="Undo").tap()
    expect(page.locator(".saved")).to_contain_text("Undone")
    assert not labels()
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_save_that_fails_stays_on_show_until_it_is_tried_again(serve, tab):
    viewer = serve()
    page = settled(tab(row_of(viewer, run())))
    Path("labels.jsonl").mkdir()
    page.keyboard.press("d")
    expect(page.locator(".unsaved")).to_contain_text("Not saved: q0, pass")
    expect(page.locator(".whole .disagree")).to_have_attribute("aria-pressed", "false")
    Path("labels.jsonl").rmdir()
    page.keyboard.press("j")
    press(page, "a", "Saved: q1, pass")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".saved")).to_contain_text("Saved: q0, pass")
    assert len(labels()) == 2
    viewer.close()
    page.keyboard.press("d")
    expect(page.locator(".unsaved")).to_contain_text("does not answer")


def test_a_second_tab_does_not_overwrite_a_label_that_it_has_not_shown(serve, tab):
    address = row_of(serve(), run())
    first, second = settled(tab(address)), settled(tab(address))
    press(first, "d", "Saved")
    second.keyboard.press("a")
    expect(second.locator(".unsaved")).to_contain_text("changed elsewhere")
    expect(second.locator(".whole .said")).to_have_text("You: pass")
    assert labels()["q0", None].label == "pass"


def test_blind_mode_hides_the_verdict_until_the_row_is_labelled(serve, tab):
    page = tab(f"{serve().address}?run={run(metrics=['grounding', 'safety'])}#view=labelling")
    page.locator(".card", has_text="grounding").get_by_role("button", name="Label blind").click()
    for _ in range(4):
        expect(page.locator(".question")).to_be_visible()
        assert page.locator(".badge:visible, .sign:visible, .sentence, .labeller").count() == 0
        row = page.locator("h1").inner_text()
        settled(page).keyboard.press("p")
        expect(page.locator(".task")).to_contain_text("judge agrees" if int(row[1:]) % 2 else "judge disagrees")
        expect(page.locator("main")).not_to_contain_text("safety")
        settled(page).keyboard.press("j")
    assert [(one.label, one.blind) for one in labels().values()] == [("pass", True)] * 4
    agreed = sum(int(row[1:]) % 2 for row, _ in labels())
    expect(page.locator(".so-far")).to_have_text(f"You agree on {agreed} of 4 rows")
    settled(page).keyboard.press("Escape")
    expect(page.locator(".card", has_text="grounding").locator(".stat", has_text="Random rows")).to_contain_text(
        f"{agreed} of 4 agree"
    )


def test_the_history_gains_runs_breaks_its_trend_compares_and_follows_a_case(serve, tab):
    page = tab(serve().address)
    expect(page.locator("main")).to_contain_text("No runs are kept here yet")
    first = run(tag="first", gates=["grounding>=0.95"])
    second = run(rows(fault=""), tag="fixed")
    expect(page.locator(".runs tbody tr")).to_have_count(2)
    expect(page.locator(".runs tbody tr").last).to_contain_text("Don't ship")
    expect(page.locator(".trend .latest strong")).to_have_text("1.000")
    assert (page.locator(".break").count(), page.locator(".course").count()) == (0, 1)
    page.get_by_label(f"Compare {first}").check()
    third = run(rows(fault=""), judge=ScriptedJudge(), judge_name="another")
    expect(page.locator(".course")).to_have_count(2)
    assert page.locator(".break").count() == 1

    page.get_by_label(f"Compare {second}").check()
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(page.locator(".which")).to_have_text(f"Run {second} against {first}")
    expect(page.locator("main")).to_contain_text("6 won, 0 lost")

    page.get_by_role("button", name="History").click()
    page.get_by_label("A row's id").fill("q2")
    page.keyboard.press("Enter")
    expect(page.locator(".moment .run-id")).to_have_text([third, second, first])
    expect(page.locator(".moment").nth(1)).to_contain_text("new yardstick")
    expect(page.locator(".moment").last).to_contain_text("Parking is free.")
    page.locator(".moment a").last.click()
    expect(page.locator(".sentence.bad")).to_contain_text("Parking is free.")


def test_the_whole_loop_run_disagree_learn_and_run_again(serve, tab):
    async def judge(prompt, schema):
        """Finds fault with free parking as well as free cake, until it has a guide."""
        if schema is None:
            return "Everyone knows about the car park."
        faults = ["Cake"] if "knows about the car park" in prompt else ["Cake", "Parking"]
        return await ScriptedJudge(dict.fromkeys(faults, "unsupported"))(prompt, schema)

    data = rows(20) + rows(40, "Cake is free.")[20::2]
    first = run(data, judge, judge_name="scripted")
    viewer = serve()
    page = tab(viewer.address)
    page.locator(".runs a").click()
    page.get_by_role("button", name="Label", exact=True).click()
    page.get_by_role("button", name="Start the queue").click()
    expect(page.locator(".pager")).to_contain_text("1 of 20")
    page.goto(f"{row_of(viewer, first)}&show=failing")
    for number in range(0, 40, 2):
        name, (key, label) = f"q{number}", ("d", "pass") if number < 20 else ("a", "fail")
        expect(page.locator("h1")).to_have_text(name)
        press(page, key, f"Saved: {name}, {label}")
        page.keyboard.press("j")
    page.get_by_role("button", name="Label", exact=True).click()
    expect(page.locator(".stats")).to_contain_text("10 of 20 agree")

    (learned,) = rubricate.learn(judge=judge, judge_name="scripted", cache=False).standards
    assert (learned.labelled, learned.before, learned.after, learned.kept) == (20, 0.5, 1, True)
    page.get_by_role("button", name="History").click()
    second = run(data, judge, judge_name="scripted", standard="standard.yaml")
    expect(page.locator(".runs .run-id")).to_have_text([second, first])
    expect(page.locator(".runs td.number div[title]")).to_have_text(["0.667 30 of 30", "0.333 30 of 30"])
    assert page.locator(".break").count() == 1
    page.goto(row_of(viewer, second))
    expect(page.locator(".whole .agree")).to_have_attribute("aria-pressed", "true")


@pytest.mark.parametrize("kind", ["agent", "tries", "sentences"])
def test_traces_tries_and_rivals_are_labelled_blind_and_followed(serve, tab, kind):
    getattr(runs, kind)().save("results.jsonl")
    page = tab(f"{serve('results.jsonl').address}#view=labelling")
    page.get_by_role("button", name="Label blind").last.click()
    expect(page.locator(".question")).to_be_visible()
    assert page.locator(".failed, .faults, .judgement, .sentence, .tries").count() == 0
    row = page.locator("h1").inner_text()
    press(page, "f", f"Saved: {row}, fail")
    expect(page.locator(".labeller.whole .said")).to_have_text(["You: fail, blind"])
    page.get_by_role("button", name="Through time").click()
    expect(page.locator("main")).to_contain_text("In 1 of 1 run")


def test_a_page_on_another_port_cannot_read_or_write_even_with_the_address(serve, browser):
    viewer = serve()
    address = f"{viewer.address}labels?{urlencode(opened(viewer, run()))}"
    attempt = """async ([address, body]) => {
      await fetch(address, { method: "POST", mode: "no-cors", body }).catch(() => {});
      const post = { method: "POST", headers: { "Content-Type": "application/json" }, body };
      return (await Promise.allSettled([fetch(address), fetch(address, post)])).map((one) => one.status);
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), SimpleHTTPRequestHandler) as other, browser.new_page() as page:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
        assert page.evaluate(attempt, [address, json.dumps(change())]) == ["rejected"] * 2
        assert not labels()
        page.goto(viewer.address)
        assert page.evaluate(attempt, [address, json.dumps(change())]) == ["fulfilled"] * 2
        assert len(labels()) == 1


def test_users_text_stays_text(serve, tab):
    text = '</script><img src=x onerror="document.title=1"><b>&amp;'
    viewer = serve()
    run_id = run([{"id": text, "prompt": text, "response": text, "context": [text]}], tag=text)
    page = tab(viewer.address)
    expect(page.locator(".run-tag")).to_have_text(text)
    page.goto(f"{viewer.address}?run={run_id}#view=labelling")
    page.locator(".queued button").click()
    expect(page.locator("h1")).to_have_text(text)
    press(page, "d", text)
    page.locator(".current .note").fill(text)
    page.get_by_role("button", name="Through time").click()
    expect(page.locator(".moment.head")).to_contain_text(text)
    assert page.locator("img, b").count() == 0
    page.get_by_role("button", name="Label", exact=True).click()
    expect(page.locator(".stats")).to_contain_text("0 of 1 agree")
    assert labels()[text, None].note == text
    page.goto(f"{viewer.address}?run=<b>gone")
    expect(page.get_by_role("alert")).to_contain_text("There is no run '<b>gone' here")


def test_a_blind_label_does_not_reveal_how_the_other_candidate_did(serve, tab):
    both = {"old": rows(1, fault=""), "new": rows(1)}
    rubricate.evaluate(both, "grounding", judge=ScriptedJudge({"Parking": "unsupported"}), cache=False, out="a.jsonl")
    page = tab(f"{serve('a.jsonl').address}#view=row&id=q0")
    expect(page.get_by_role("img", name="Regressed")).to_be_visible()
    page.get_by_role("button", name="Label", exact=True).click()
    page.get_by_role("button", name="Label blind").last.click()
    expect(page.locator(".question")).to_be_visible()
    settled(page).keyboard.press("f")
    expect(page.locator(".task")).to_contain_text("judge agrees")
    expect(page.get_by_role("img", name="Regressed")).to_have_count(0)


def test_a_response_is_the_same_through_time_only_for_the_same_candidate(serve, tab):
    for name, faults in (("a", "xxy"), ("b", "xyy"), ("c", "xyy")):
        sides = {side: rows(1, fault) for side, fault in zip(("one", "two", "three"), faults, strict=True)}
        rubricate.evaluate(sides, "grounding", judge=ScriptedJudge(), cache=False, out=f"{name}.jsonl")
    page = tab(f"{serve('a.jsonl', 'b.jsonl', 'c.jsonl').address}#view=case&id=q0")
    expect(page.locator(".moment .run-id")).to_have_text(["c.jsonl", "b.jsonl", "a.jsonl"])
    assert [page.locator(".moment", has_text=f"{name}.jsonl").locator("details").count() for name in "cba"] == [0, 3, 0]
