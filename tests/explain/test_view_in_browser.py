"""The page in headless Chromium and Firefox, driven by pointer and keyboard. Without them these fail."""

import shutil

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect, sync_playwright

from benchmarks.view import QUIET
from syncproof_conformance.cases import load_cases
from syncproof_model.documents import Counts, Graph, Placement, Receipt, Submission, Wait
from syncproof_model.lint.calls import read_excerpt
from syncproof_tools.view import render_recording
from tests.explain.scenes import (
    ACROSS_FRAMES,
    CHAIN,
    HOSTILE,
    HOSTILE_NAMES,
    chain_plan,
    hostile_plan,
    run_without_a_needed_wait,
    workload,
)
from tests.explain.streams import frames, saved
from tests.explain.test_view import page_of
from tests.model.plans import LOAD, STORE, buffer, graph, on_one_queue, plan, use

pytestmark = pytest.mark.system

AS_THE_SYSTEM = dict.fromkeys(("color_scheme", "reduced_motion", "forced_colors", "contrast"), "null")
"""Firefox cannot emulate these."""
NEXT_PAINT = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    program = shutil.which(request.param)
    assert program, f"these tests need `{request.param}` on PATH"
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=program, args=QUIET)
        else:  # this channel speaks WebDriver BiDi, so it drives an unpatched Firefox
            yield playwright.firefox.launch(executable_path=program, channel="moz-firefox")


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from a file. The test fails if it raises, logs an error, or asks for anything else."""
    page = browser.new_page(**AS_THE_SYSTEM)
    faults = []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def open_page(*documents, size=(1300, 800)):
        page.set_viewport_size({"width": size[0], "height": size[1]})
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


@pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")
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
    page = browser.new_page(**AS_THE_SYSTEM)
    page.goto((tmp_path / "page.html").as_uri())
    page.evaluate("[...blocks, ...packets, ...resources].forEach((item) => select(item))")
    press(page, "n")
    expect(page.locator("#panel")).to_contain_text("frame 3")
    assert pixels_in(page, "bad") > 0
    page.close()


def selected(page):
    """Its name, and the number of the section that it lies in."""
    return page.evaluate("[nameOf(state.selected), state.selected.packet?.section ?? null]")


def test_links_stay_in_their_frame(show):
    page = show(ACROSS_FRAMES.graph, ACROSS_FRAMES.plan)
    panel = page.locator("#panel")
    expect(panel.locator("dd div")).to_have_text(["cull in first frame", "upload in each later frame"])
    panel.get_by_role("button", name="upload").click()
    assert selected(page) == ["upload", 1]
    panel.get_by_role("button", name="cull", exact=True).click()
    assert selected(page) == ["cull", 1]
    panel.get_by_role("button", name="first frame").click()
    assert selected(page) == ["cull", 0]


def test_a_wait_that_was_wrongly_elided_is_marked_with_its_packet_and_tasks(show):
    page = show(*run_without_a_needed_wait(frame=1))
    panel = page.locator("#panel")
    expect(panel.locator(".fix")).to_contain_text("$.packets[1].waits[0]")
    assert page.evaluate("violations[0].marked.map(nameOf)") == ["fill", "blur"]
    assert page.evaluate("[...state.arrows].map((arrow) => [arrow.style, arrow.to.section])") == [["elided", 1]]
    assert pixels_in(page, "match") > 50
    panel.get_by_role("button", name="packet 1", exact=True).click()
    expect(panel.locator("span.wrong")).to_contain_text("(elided)")


NAMES_CROSSED = """() => {
    const { context, canvas } = queuePane, boxes = [], letter = queuePane.letter;
    queuePane.letter = function (line, x, y, ...rest) {
        const { width } = context.measureText(line), left = context.textAlign === "center" ? x - width / 2 : x;
        const corners = [{ x: left, y: y - 5 }, { x: left + width, y: y + 5 }]
            .map((p) => context.getTransform().transformPoint(p));
        const [xs, ys] = ["x", "y"].map((axis) => corners.map((p) => Math.round(p[axis])).sort((a, b) => a - b));
        if (rest[0] === "text" && xs[0] > GUTTER) boxes.push([xs[0], ys[0], xs[1] - xs[0] || 1, ys[1] - ys[0] || 1]);
        letter.call(this, line, x, y, ...rest);
    };
    queuePane.paint();
    const names = boxes.splice(0), pixels = () => names.map((box) => context.getImageData(...box).data.join());
    const [withArrows, inFront] = [pixels(), state.arrows.size];
    const all = arrows.splice(0);
    state.arrows.clear();
    queuePane.paint();
    arrows.push(...all);
    delete queuePane.letter;
    return [names.length, inFront, pixels().filter((each, n) => each !== withArrows[n]).length];
}"""


def test_no_arrow_crosses_a_name(show):
    page = show(*workload("frame", 300))
    page.fill("#search", "v4.")
    views = []
    for _ in range(8):
        press(page, "Enter")
        views.append(page.evaluate(NAMES_CROSSED))
    names, in_front, crossed = map(sum, zip(*views, strict=True))
    assert (names > 50, 0 < in_front < 80, crossed) == (True, True, 0)


def test_a_small_window_holds_three_lanes_and_whole_names_of_vulkan(show):
    made, right = workload("frame", 30, in_flight=2)
    first, *rest = right.packets
    page = show(made, replace(right, packets=(first, *(replace(each, waits=()) for each in rest))), size=(1024, 700))
    assert page.evaluate("[lanes.length, byId('queues').scrollHeight <= byId('queues').clientHeight]") == [3, True]
    heights = "[...document.querySelectorAll('.term')].map((term) => term.offsetHeight)"
    assert page.locator(".fix .term", has_text="VK_PIPELINE").count() and max(page.evaluate(heights)) < 25


def test_panes_can_be_resized_and_frame_titles_stay_in_view(show):
    page = show(ACROSS_FRAMES.graph, ACROSS_FRAMES.plan, size=(1024, 700))
    width = page.locator("#panel").bounding_box()["width"]
    page.mouse.move(page.locator("#beside").bounding_box()["x"] + 2, 300)
    page.mouse.down()
    page.mouse.move(page.locator("#beside").bounding_box()["x"] - 98, 300, steps=2)
    page.mouse.up()
    assert page.locator("#panel").bounding_box()["width"] == pytest.approx(width + 100, abs=3)
    page.focus("#below")
    press(page, *["ArrowUp"] * 6, "Escape")
    titles = "queuePane.context.getImageData(GUTTER + 8, 0, 80, SECTION_HEIGHT).data.join()"
    before = page.evaluate(titles)
    press(page, "Shift+ArrowDown")
    assert page.evaluate("[queuePane.top > 0, state.selected]") == [True, None]
    assert page.evaluate(titles) == before and len(set(before.split(","))) > 5


def three_faults(between=0):
    tasks = {}
    for name in "abc":
        tasks[f"the pass that writes {name}"] = use(name, STORE)
        tasks |= {f"{name}{number}": [] for number in range(between)}
        tasks[f"the pass that reads {name}"] = use(name, LOAD)
    return graph(map(buffer, "abc"), **tasks), on_one_queue(*tasks)


def test_stepping_goes_on_after_a_link_and_back_returns(show):
    page = show(*three_faults())
    where = page.locator("#panel .eyebrow span")
    press(page, "n")
    page.locator("#panel").get_by_role("button", name="the pass that reads b").click()
    press(page, "n")
    expect(where).to_have_text("Violation 3 of 3")
    for text in ("Task", "Violation 2 of 3", "Violation 1 of 3"):
        page.evaluate("history.back()")
        expect(where).to_have_text(text)
    page.evaluate("history.forward()")
    expect(where).to_have_text("Violation 2 of 3")
    page.reload()
    expect(where).to_have_text("Violation 2 of 3")


def test_search_counts_and_hands_the_keys_back(show):
    page = show(*three_faults())
    press(page, "/", "/", *"reads")
    expect(page.locator("#found")).to_have_text("3 found")
    press(page, "Enter", "Enter")
    expect(page.locator("#found")).to_have_text("2 of 3")
    press(page, "/", "w", "r", "Enter", "n")
    expect(page.locator("#search")).to_have_value("wr")
    expect(page.locator("#panel h2")).to_have_text("hazard.read-after-write")


def test_the_panel_is_one_tab_away_and_scrolls(show):
    page = show(*three_faults(), size=(1024, 400))
    page.focus("#queues")
    press(page, "Tab")
    expect(page.locator("#panel")).to_be_focused()
    press(page, "ArrowDown")
    page.wait_for_function("() => byId('panel').scrollTop > 0")
    press(page, "n", "r", "PageDown")
    page.wait_for_function("() => byId('panel').scrollTop > 100")
    press(page, "i")
    expect(page.locator("#panel")).to_be_focused()


def test_the_tasks_of_a_violation_are_named_however_far_apart(show):
    page = show(*three_faults(between=200))
    press(page, "n")
    assert page.evaluate("queuePane.tags.map((tag) => tag.text)") == ["the pass that writes b", "the pass that reads b"]


@pytest.mark.parametrize("end", ["", ".tile" * 30], ids=["at the end", "in the middle"])
def test_long_names_that_differ_look_different(show, end):
    names = [f"{'scene.' * 50}{middle}{end}" for middle in ("left", "right", "top")]
    page = show(graph([], **{name: [] for name in names}), on_one_queue(*names))
    assert len(set(page.evaluate("tasks.map((task) => queuePane.fit(task.id, 80, 1)[0])"))) == 3
    page.fill("#search", "scene")
    assert len(set(page.locator("#panel li").all_text_contents())) == 3


def test_a_resource_lists_those_that_share_its_memory(show):
    memory = Placement("data", 0, 0, 1024), Placement("blurred", 0, 1024, 1024), Placement("spare", 0, 1000, 1024)
    page = show(CHAIN, replace(chain_plan(), memory=memory))
    for name, others in (("spare", ["data", "blurred"]), ("data", ["spare"])):
        click(page, name, "resourcePane")
        expect(page.locator("h3:has-text('Shares memory') + ul li")).to_have_text(others)


def test_the_legend_explains_every_colour_that_marks_something(show):
    rejected = Submission(0, False, Counts(0, 0, 0, 0, 0))
    page = show(CHAIN, chain_plan(waits=[Wait("gfx1", 1, ("COPY",))]), Receipt((rejected,)))
    for text in ("in a violation", "what the fix changes", "search match", "rejected", "selected", "missing order"):
        expect(page.locator("#legend li", has_text=text)).to_be_visible()
