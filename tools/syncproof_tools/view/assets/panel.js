// The side panel. All of it is built from text nodes, so no name is ever parsed as markup.

const MOST_LISTED = 100;
const LONGEST_LINK = 90;
const KEYS = [
  [["←", "→", "↑", "↓"], "select a neighbour"],
  [["+", "-", "0"], "zoom in, out, to fit"],
  [["Shift"], "with an arrow, pan (or drag)"],
  [["n", "p"], "next, previous violation"],
  [["/"], "find; Enter for the next match"],
  [["i", "r"], "go to this panel, to the resources"],
  [["PgUp", "PgDn"], "scroll this panel"],
  [["m", "t"], "memory map, theme"],
  [["Esc"], "back to this overview"],
];

function element(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child) node.append(...(typeof child === "string" ? withTerms(visible(child)) : [child]));
  }
  return node;
}

// A name of Vulkan's, or a path in the plan, goes to the next line whole. One too long for a line breaks at its joints.
function withTerms(text) {
  return text.split(/(\(?(?:\$|\b[A-Z]+_)[\w.[\]]{4,100}[),:;|]*)/).map((part, number) => {
    if (number % 2 === 0) return part;
    const term = element("span.term");
    for (const piece of part.split(/(?<=_)|(?=\..)/)) term.append(piece, element("wbr"));
    return term;
  });
}

function link(item, text = shortened(nameOf(item), LONGEST_LINK)) {
  const button = element("button.link", element("bdi", text));
  button.addEventListener("click", () => goTo(item));
  return button;
}

// With the frame that it lies in, where the picture has several.
function linkInFrame(item, text) {
  const { title } = sections[(item.packet ?? item).section];
  return [link(item, text), sections.length > 1 && element("span.muted", ` in ${title.replace(/ \(.*/, "")}`)];
}

function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return element(
    "dl",
    given.map(([name, value]) => [element("dt", name), element("dd", value)]),
  );
}

// A titled list that builds its rows a page at a time.
function listing(title, items, render) {
  if (!items.length) return null;
  const list = element("ul");
  const more = element("button.link");
  const extend = () => {
    const shown = list.children.length;
    list.append(...items.slice(shown, shown + MOST_LISTED).map((item) => element("li", render(item))));
    more.textContent = `Show more (${items.length - list.children.length} left)`;
    more.hidden = list.children.length === items.length;
  };
  more.addEventListener("click", extend);
  extend();
  return [element("h3", `${title} (${items.length})`), list, more];
}

function heading(sort, title, style = "h2") {
  return [element("div.eyebrow", element("span", sort), link(null, "Overview")), element(style, element("bdi", title))];
}

function violationListing(items) {
  return listing("Violations", items, (item) => [
    element("div.wrong", link(item)),
    element("div.clamped", item.message),
  ]);
}

function showPanel(content) {
  const panel = byId("panel");
  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(element("div", content));
  panel.scrollTop = 0;
  if (hadFocus) panel.focus();
}

function describe(item) {
  if (!item) return describePlan();
  if (item.type === "block") return item.task ? describeTask(item.task, item) : describeCall(item);
  return { task: describeTask, packet: describePacket, resource: describeResource, violation: describeViolation }[
    item.type
  ](item);
}

function describePlan() {
  const right = plan.unchecked?.length ? "has no violation" : "is right";
  return [
    violations.length ? element("h2.wrong", `${plan.subject} is wrong`) : element("h2", `${plan.subject} ${right}`),
    !violations.length && element("p", plan.meaning),
    element(
      "p.muted",
      "Click a task, barrier, packet or resource to see what it does. Scroll over the queues to zoom.",
    ),
    violationListing(violations),
    listing("Unchecked", plan.unchecked ?? [], (reason) => reason),
    element("h3", plan.unchecked ? "What is drawn" : "Cost"),
    facts(plan.facts),
    element("h3", "Keys"),
    facts(KEYS.map(([keys, action]) => [keys.map((key) => element("kbd", key)), action])),
  ];
}

function describeMatches(matches) {
  const row = (item) => [link(item), element("span.muted", ` ${item.type}`)];
  return listing("Matches", matches, row) ?? element("p.muted", "No task or resource has that in its name.");
}

function describeUse(use) {
  return [use.range && element("span.muted", ` ${use.range}`), element("div", element("code", use.how))];
}

function describeTask(task, block = runOf(task)) {
  const dependency = ({ task: other, reasons }) => [
    link(runOf(other, block?.packet.section) ?? other),
    reasons.map((reason) => element("div.muted", reason)),
  ];
  const where = block && [element("bdi", lanes[block.lane].id), ", ", linkInFrame(block.packet)];
  const others = task.blocks.filter((other) => other !== block);
  const again =
    others.length > 0 && others.map((other) => element("div", link(other, sections[other.packet.section].title)));
  return [
    heading("Task", task.id),
    facts([
      ["runs on", where ?? element("span.wrong", "nothing: the plan never runs it")],
      ["also in", again],
      ...task.facts,
    ]),
    violationListing(task.violations),
    listing("Uses", task.uses, (use) => [use.writes ? "writes " : "reads ", link(use.resource), describeUse(use)]),
    task.unlisted_uses > 0 && element("p.muted", `And ${counted(task.unlisted_uses, "use")} through its sets.`),
    listing(task.reduced ? "Must directly follow" : "Must follow", task.follows, dependency),
    task.unlisted > 0 &&
      element("p.muted", `And ${task.unlisted} earlier ones, which \`syncproof explain --task\` lists.`),
    listing("Must precede", task.precedes, dependency),
  ];
}

function whatBreaks(option, place) {
  const command = element("code", `syncproof explain ${plan.files} ${option} '${place}'`);
  return (
    /^(call|\$\.packets|\$\.repeat)/.test(place) && element("p.muted", "To see what breaks without them: ", command)
  );
}

function describeCall(block) {
  const entry = ({ title, resource, release, facts: pairs }) => [
    resource ? link(resource, title) : title,
    facts([
      ...pairs.map(([name, value]) => [name, element("code", value)]),
      ["released", release && link(release, release.place)],
    ]),
  ];
  return [
    heading("Barrier call", block.call ?? "vkCmdPipelineBarrier2"),
    facts([
      ["in", link(block.packet)],
      ["place", element("code", block.place)],
    ]),
    violationListing(block.violations),
    listing("Entries", block.entries, entry),
    block.entries.length > 0 && whatBreaks("--barrier", block.place),
  ];
}

function describePacket(packet) {
  const remarks = { elided: " (elided)", emitted: " (emitted)", unmet: " (never met)" };
  const isWrong = (each) => each.state === "unmet" || violations.some((violation) => violation.wait === each);
  const wait = (each) => [
    element(isWrong(each) ? "span.wrong" : "span", each.text, element("b", remarks[each.state])),
    each.source && element("div.muted", "signalled by ", linkInFrame(each.source)),
  ];
  return [
    heading("Packet", packet.title),
    facts([
      ["queue", element("bdi", lanes[packet.lane].id)],
      ["place", element("code", packet.place)],
      ...packet.facts,
    ]),
    violationListing(packet.violations),
    listing("Waits", packet.waits, wait),
    packet.waits.some((each) => each.source) && whatBreaks("--wait", packet.place),
    listing("Commands", packet.blocks, (block) => link(block)),
  ];
}

function describeResource(resource) {
  return [
    heading("Resource", resource.id),
    facts(resource.facts),
    violationListing(resource.violations),
    listing("Shares memory with", sharersOf(resource), (other) => link(other)),
    listing("Uses", resource.users, ({ task, use }) => [
      link(task),
      use.writes ? " writes" : " reads",
      describeUse(use),
    ]),
  ];
}

function describeViolation(violation) {
  const { resource, earlier, place, nearest, fix, witness } = violation;
  const spot = (item) => linkInFrame(item, item.type === "packet" ? item.title : item.place);
  const runs = violation.marked.filter((item) => item.task);
  const unrun = violation.tasks.filter((task) => !runs.some((run) => run.task === task));
  const named = [...runs.map((run) => linkInFrame(run)), ...unrun.map((task) => link(task))];
  const line = (text) => element(text.startsWith(" ") ? "code" : "div", text.trim());
  return [
    heading(
      `Violation ${[violation.number + 1, violations.length].map((n) => n.toLocaleString("en")).join(" of ")}`,
      violation.rule,
      "h2.wrong",
    ),
    element("p", violation.message),
    fix && [element("h3", violation.tried ? "Fix" : "Fix (not tried)"), element("div.fix", fix.map(line))],
    witness.length > 0 && element("h3", "An execution that breaks it"),
    element(
      "ol",
      witness.map((step) => element("li", step)),
    ),
    !witness.length && plan.without_witness && element("p.muted", plan.without_witness),
    element("h3", "Where"),
    facts([
      ...(violation.facts ?? []),
      ["tasks", named.length > 0 && named.map((task) => element("div", task))],
      ["resource", resource && [link(resource), ` ${violation.ranges}`]],
      ["earlier", earlier && !earlier.task && spot(earlier)],
      ["place", place && spot(place)],
      ["nearest", nearest && spot(nearest)],
      ["its wait", violation.wait?.text],
      ["same cause", violation.related > 0 && counted(violation.related, "more finding")],
    ]),
    element("h3", "The rule"),
    element("p", violation.sentence),
    element("p.muted", "Vulkan specification: ", element("code", violation.anchor)),
  ];
}
