"""The page in headless Chromium, driven by pointer and keyboard. Without Chromium these fail."""

import shutil

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from benchmarks.view import QUIET
from syncproof_conformance.cases import load_cases
from syncproof_model.documents import Counts, Graph, Receipt, Submission, Wait
from syncproof_model.lint.calls import read_excerpt
from syncproof_tools.view import render_recording
from tests.explain.scenes import CHAIN, HOSTILE, HOSTILE_NAMES, chain_plan, hostile_plan, workload
from tests.explain.streams import frames, saved
from tests.explain.test_view import page_of
from tests.model.plans import plan

pytestmark = pytest.mark.system

NEXT_PAINT = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file. The test fails if it raises, logs an error, or asks for anything else."""
    page = browser.new_page(viewport={"width": 1300, "height": 800})
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def open_page(*documents):
        (tmp_path / "page.html").write_text(page_of(*documents), encoding="utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        page.evaluate(NEXT_PAINT)
        return page

    yield open_page
    page.close()
    assert faults == []


def click(page, name, pane="queuePane"):
    page.evaluate(NEXT_PAINT)
    box = page.evaluate(f"(name) => {pane}.targets.find((t) => t.item && nameOf(t.item) === name).box", name)
    position = {"x": box["x"] + box["width"] / 2, "y": box["y"] + 8}
    page.locator("#queues canvas" if pane == "queuePane" else "#resources canvas").click(position=position)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    page.evaluate(NEXT_PAINT)


def pixels_in(page, name, pane="queuePane"):
    """How many pixels of a pane have exactly this colour of the theme."""
    count = """([name, pane]) => {
        const { canvas, context } = { queuePane, resourcePane }[pane];
        const wanted = [1, 3, 5].map((n) => parseInt(colour(name).slice(n, n + 2), 16));
        const { data } = context.getImageData(0, 0, canvas.width, canvas.height);
        let found = 0;
        for (let n = 0; n < data.length; n += 4) found += wanted.every((value, k) => Math.abs(data[n + k] - value) < 2);
        return found;
    }"""
    return page.evaluate(count, [name, pane])


def test_clicking_shows_what_a_task_a_barrier_a_packet_and_a_resource_do(show):
    page = show(CHAIN, chain_plan())
    panel = page.locator("#panel")
    expect(page.locator("#verdict")).to_contain_text("No violations")
    assert pixels_in(page, "bad") == 0
    click(page, "blur")
    expect(panel).to_contain_text("COMPUTE_SHADER / SHADER_STORAGE_READ")
    expect(panel).to_contain_text("read-after-write on 'data' bytes [0, 64]")
    panel.get_by_role("button", name="fill").click()
    expect(panel.locator("h2")).to_have_text("fill")
    click(page, "barrier: blurred")
    expect(panel).to_contain_text("$.packets[1].commands[1]")
    click(page, "packet 1")
    expect(panel).to_contain_text("for 'gfx1' to reach 1")
    click(page, "spare", "resourcePane")
    expect(panel).to_contain_text("other writes")
    panel.get_by_role("button", name="Overview").click()
    expect(panel).to_contain_text("The plan is right")


def test_a_violation_opens_highlighted_with_its_fix_and_witness(show):
    page = show(CHAIN, chain_plan(waits=()))
    expect(page.locator("#panel h2")).to_have_text("hazard.read-after-write")
    expect(page.locator("#panel .fix")).to_contain_text("gfx1")
    expect(page.locator("#panel ol li").last).to_contain_text("only then")
    assert pixels_in(page, "bad") > 200


def test_an_elided_wait_is_marked(show):
    waits = Wait("gfx1", 1), Wait("gfx1", 1)
    submissions = Submission(0, True, Counts(0, 0, 0, 0, 0)), Submission(1, True, Counts(2, 1, 0, 1, 0), waits[:1])
    page = show(CHAIN, chain_plan(waits=waits), Receipt(submissions))
    expect(page.locator("#legend-elided")).to_be_visible()
    click(page, "packet 1")
    expect(page.locator("#panel b")).to_have_text([" (emitted)", " (elided)"])


def test_the_keyboard_selects_searches_and_zooms(show):
    page = show(CHAIN, chain_plan())
    title = page.locator("#panel h2")
    for keys, selected in [(["ArrowRight"], "fill"), (["ArrowUp"], "blur"), (["ArrowRight", "ArrowRight"], "read")]:
        press(page, *keys)
        expect(title).to_have_text(selected)
    press(page, "/", "B", "l", "u")
    expect(page.locator("#panel li")).to_have_text(["blur task", "blurred resource"])
    assert pixels_in(page, "match") > 100
    press(page, "Enter", "Enter")
    expect(title).to_have_text("blurred")
    press(page, "Escape")
    fitted = page.evaluate("state.scale")
    press(page, "+")
    assert page.evaluate("state.scale") > fitted
    press(page, "0")
    assert page.evaluate("state.scale") == fitted


def test_the_theme_follows_the_system_and_can_be_switched(show):
    page = show(CHAIN, chain_plan())
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")
    press(page, "t")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
    assert pixels_in(page, "other") > 1000


def test_names_stay_text(show):
    page = show(HOSTILE, hostile_plan())
    page.evaluate("() => [...violations, ...blocks, ...packets, ...resources].forEach((item) => select(item))")
    for position in (0, 1, 2, 3, 5):
        page.fill("#search", HOSTILE_NAMES[position])
        press(page, "Enter")
        expect(page.locator("#panel h2")).to_have_text(HOSTILE_NAMES[position])
    page.evaluate("select(tasks[4])")
    assert page.locator("#panel h2").text_content().startswith(r"\u202eright to left")
    page.evaluate("select(tasks[6])")
    assert page.evaluate("[document.body, byId('panel')].every((node) => node.scrollWidth <= node.clientWidth)")
    assert page.evaluate("[window.broken ?? 0, document.scripts.length, document.images.length]") == [0, 2, 0]
    assert page.title() == HOSTILE.name


def test_a_large_plan_paints_only_what_is_in_view(show):
    page = show(*workload("frame", 1000, alias=True))
    assert page.evaluate("queuePane.targets.length") > 1000
    page.mouse.move(500, 200)
    page.mouse.wheel(0, -1300)
    page.wait_for_function("() => queuePane.targets.length < 200")
    origin = page.evaluate("state.origin")
    page.mouse.down()
    page.mouse.move(300, 200, steps=2)
    page.mouse.up()
    assert page.evaluate("state.origin") > origin
    assert page.evaluate("document.querySelectorAll('*').length") < 300
    press(page, "m")
    assert page.evaluate("resourcePane.targets.filter((target) => target.item).length") > 0


def test_everything_in_every_sort_of_plan_can_be_selected(show):
    by_rule = {
        case.rules[0].split(".")[0] + str(bool(case.plan.repeat)): case
        for case in load_cases()
        if case.rules and case.expect != "ok"
    }
    documents = [(case.graph, case.plan, case.receipt) for case in by_rule.values()]
    documents += [(Graph((), ()), plan()), (CHAIN, plan()), (CHAIN, replace(chain_plan(), memory=()))]
    visit = """() => {
        for (const lower of ["memory", "lifetimes"]) {
            showLower(lower);
            for (const item of [...violations, ...tasks, ...blocks, ...packets, ...resources]) {
                select(item, { reveal: true });
                panes.forEach((pane) => pane.paint());
                if (/undefined|null|NaN|false/.test(byId("panel").textContent.replaceAll("UNDEFINED", ""))) {
                    return byId("panel").textContent;
                }
            }
        }
        return "";
    }"""
    for each in documents:
        page = show(*each)
        assert page.evaluate(visit) == ""
        press(page, "Escape", "ArrowLeft", "ArrowDown", "n", "p")


def test_a_recording_is_drawn_and_all_of_it_can_be_described(browser, tmp_path):
    excerpt = read_excerpt(saved(frames(is_wrong_in=3).lines, tmp_path / "calls.jsonl"))
    (tmp_path / "page.html").write_text(render_recording("calls", excerpt), encoding="utf-8")
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    page.evaluate("[...blocks, ...packets, ...resources].forEach((item) => select(item))")
    press(page, "n")
    expect(page.locator("#panel")).to_contain_text("frame 3")
    assert pixels_in(page, "bad") > 0
    page.close()
