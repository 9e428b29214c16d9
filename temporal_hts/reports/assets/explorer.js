"use strict";
// Find a series of a plan, switch its level of time and drill down. explorer.py makes the data.

(() => {
  const section = document.querySelector('section[data-kind="explorer"]');
  const data = dataOf(section);
  const nodeAt = (selector) => section.querySelector(selector);
  const FIRST_CHILDREN = 12;
  const MOST_MATCHES = 30;
  const state = { trail: [0], level: data.main, branch: null, children: FIRST_CHILDREN };
  const current = () => state.trail.at(-1);
  const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
  const changeText = (now, then) => (then ? `${numberText((100 * (now - then)) / Math.abs(then), 1, true)}%` : "");

  function button(text, action, properties = {}) {
    const node = element("button", { type: "button", ...properties }, text);
    node.addEventListener("click", action);
    return node;
  }

  function fillSwitch(node, names, chosen, choose) {
    node.replaceChildren(...names.map((name, i) => {
      const option = button(name, () => choose(i));
      option.setAttribute("aria-pressed", i === chosen);
      return option;
    }));
  }

  // The first cell of each row is a label, and the others are numbers.
  function table(header, rows) {
    const row = (tag, cells) => element("tr", {}, ...cells.map((cell, i) => element(tag, { className: i ? "n" : "" }, cell)));
    return element("table", {}, element("thead", {}, row("th", header)), element("tbody", {}, ...rows.map((cells) => row("td", cells))));
  }

  function go(trail) {
    Object.assign(state, { trail, children: FIRST_CHILDREN });
    show();
  }

  function trailTo(series) {
    const trail = [series];
    for (;;) {
      const branch = data.branches.findLast((own) => own.children.includes(trail[0]));
      if (!branch) return trail[0] === 0 || !data.branches.length ? trail : [0, ...trail];
      trail.unshift(branch.parents[branch.children.indexOf(trail[0])]);
    }
  }

  // A series' numbers at a level, by name, or null if they were left out.
  function numbersOf(level, series) {
    if (series >= level.series.length) return null;
    const scale = 10 ** level.places[series];
    const values = level.series[series].split(",").map((text) => (text ? text / scale : null));
    return Object.fromEntries(Object.entries(level.columns).map(([name, edges]) => [name, values.slice(...edges)]));
  }

  function showChart(level, numbers, marks) {
    const count = numbers.history.length;
    const x = level.dated ? level.x : level.periods;
    const ahead = (name, y, kind, colour, more) => ({ name, x: x.slice(count), y, kind, colour, dated: level.dated, ...more });
    const traces = [
      { name: "Actual", x: x.slice(0, count), y: numbers.history, kind: "line", colour: "actual", dated: level.dated },
      ahead("Plan", numbers.forecast, "line", "forecast"),
      ahead(data.rangeName, numbers.lower, "range", "forecast", { upper: numbers.upper }),
      ahead("Last year", numbers.lastYear, "dashed", "comparison"),
    ];
    if (numbers.statistical?.some((value, i) => value !== numbers.forecast[i])) {
      traces.push(ahead("Statistical forecast", numbers.statistical, "dashed", "override"));
    }
    for (const [kind, colour] of [["overridden", "override"], ["pinned", "good"]]) {
      const set = new Set(marks.filter((mark) => mark[1] === kind).map((mark) => mark[0]));
      traces.push(ahead(capital(kind), numbers.forecast.map((y, i) => (set.has(level.rows[i]) ? y : null)), "points", colour));
    }
    const titles = Object.fromEntries(x.map((place, i) => [place, level.periods[i]]));
    drawChart(nodeAt("#series-chart"), { traces: traces.filter((trace) => trace.y.some((y) => y !== null)), titles });
  }

  function showPeriods(level, numbers, places) {
    const text = (values, signed) => values.map((value) => numberText(value, places, signed));
    const rows = [
      ["Plan", ...text(numbers.forecast)],
      [`${data.rangeName}, from`, ...text(numbers.lower)],
      ["up to", ...text(numbers.upper)],
    ];
    if (numbers.lastYear.some((value) => value !== null)) {
      rows.push(["Last year", ...text(numbers.lastYear)]);
      rows.push(["Change", ...numbers.forecast.map((value, i) => changeText(value, numbers.lastYear[i]))]);
    }
    const drivers = data.drivers.map((name, i) => [name, numbers[`driver ${i}`]]).filter(([, values]) => values.some(Boolean));
    const lines = drivers.map(([name, values]) => [capital(name), ...text(values, !["actual", "baseline"].includes(name))]);
    const node = table(["", ...level.periods.slice(numbers.history.length)], [...rows, ["The plan is the sum of"], ...lines]);
    node.tBodies[0].rows[0].className = "strong";
    node.tBodies[0].rows[rows.length].className = "strong divider";
    nodeAt("#periods").replaceChildren(node);
  }

  function showList(node, title, lines) {
    const items = lines.map((line) => element("li", {}, line));
    node.replaceChildren(...(lines.length ? [element("h3", {}, title), element("ul", {}, ...items)] : []));
  }

  function markText([row, kind, reason]) {
    const level = data.levels.find((own) => own.rows.includes(row));
    const period = level.periods.at(level.rows.indexOf(row) - level.rows.length);
    return `${period} is ${kind}${reason ? `: ${reason}` : ""}`;
  }

  function showChildren() {
    const branches = data.branches
      .map(({ name, parents, children }) => ({ name, children: children.filter((_, i) => parents[i] === current()) }))
      .filter((branch) => branch.children.length);
    nodeAt("#drill").hidden = !branches.length;
    if (!branches.length) return;
    const chosen = Math.max(branches.findIndex((branch) => branch.name === state.branch), 0);
    fillSwitch(nodeAt("#branches"), branches.map((branch) => `by ${branch.name}`), chosen, (i) => {
      state.branch = branches[i].name;
      showChildren();
    });
    const children = branches[chosen].children.sort((a, b) => a - b);
    const shown = children.slice(0, state.children);
    const places = decimalsOf(shown.map((child) => data.totals[child]));
    nodeAt("#children").replaceChildren(table(["Series", `Plan, ${data.span}`, "Last year", "Change"], shown.map((child) => [
      button(data.names[child], () => {
        go([...state.trail, child]);
        if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
      }, { className: "link" }),
      numberText(data.totals[child], places),
      numberText(data.lastYear[child], places),
      changeText(data.totals[child], data.lastYear[child]),
    ])));
    nodeAt(".more").hidden = shown.length === children.length;
    nodeAt(".more").textContent = `Show more (${numberText(children.length - shown.length, 0)} left)`;
  }

  function show() {
    const [series, level] = [current(), data.levels[state.level]];
    fillSwitch(nodeAt("#levels"), data.levels.map((own) => own.title), state.level, (i) => {
      state.level = i;
      show();
    });
    nodeAt(".trail").replaceChildren(...state.trail.map((own, i) => element("span", {},
      own === series ? data.names[own] : button(data.names[own], () => go(state.trail.slice(0, i + 1)), { className: "link" }))));
    const numbers = numbersOf(level, series);
    nodeAt("#detail").hidden = !numbers;
    nodeAt("#no-chart").hidden = Boolean(numbers);
    if (numbers) {
      showChart(level, numbers, data.marks[series] ?? []);
      showPeriods(level, numbers, level.places[series]);
    } else {
      const [total, before] = [data.totals[series], data.lastYear[series]];
      const against = before === null ? "" : `, against ${numberText(before, decimalsOf([before]))} last year`;
      nodeAt("#no-chart").textContent = "This chart was left out, to keep the page small. "
        + `The plan for ${data.span} is ${numberText(total, decimalsOf([total]))}${against}.`;
    }
    showList(nodeAt("#set-by-hand"), "Overrides and pins", state.trail.flatMap((own) =>
      (data.marks[own] ?? []).map((mark) => `${data.names[own]}: ${markText(mark)}`)));
    const notes = (data.notes.series[series] ?? []).map((i) => capital(data.notes.sentences[i]));
    if (series >= data.notes.cut) notes.push("Any notes on this series were left out, to keep the page small");
    showList(nodeAt("#series-notes"), "Notes on this series", notes);
    showChildren();
  }

  const box = nodeAt(".finder input");
  const matches = nodeAt(".matches");
  const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  let searchable;

  function find() {
    searchable ??= data.names.map(folded);
    const words = folded(box.value).split(/\s+/).filter(Boolean);
    const found = [...searchable.keys()].filter((i) => words.every((word) => searchable[i].includes(word)));
    const exact = (i) => searchable[i].split(" / ").at(-1) === words.join(" ");
    const options = found.sort((a, b) => exact(b) - exact(a)).slice(0, MOST_MATCHES).map((series) =>
      button(data.names[series], () => {
        box.value = "";
        matches.hidden = true;
        go(trailTo(series));
      }));
    const rest = found.length ? `${numberText(found.length - options.length, 0)} more` : "No series has that name";
    if (!found.length || found.length > options.length) options.push(element("p", { className: "caption" }, rest));
    matches.replaceChildren(...options);
    matches.hidden = !words.length;
  }

  box.addEventListener("input", find);
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !matches.hidden) matches.querySelector("button")?.click();
    if (event.key === "Escape") matches.hidden = true;
  });
  nodeAt(".more").addEventListener("click", () => {
    state.children += MORE_ROWS;
    showChildren();
  });
  show();
})();
