// Draws each chart of a page, keeps the state of its controls in the address, and saves it as a file.
(() => {
  const PNG_SCALE = 3;

  function options(color, background) {
    const style = { "guide-label": { fill: color }, "guide-title": { fill: color } };
    return {
      renderer: "svg",
      actions: false,
      config: { background, text: { color }, title: { color, subtitleColor: color }, style },
      tooltip: { formatTooltip: pointing.formatTooltip },
    };
  }

  const remembered = (name) => new URLSearchParams(location.search).get(name);

  function remember(name, value) {
    const address = new URL(location);
    if (value === null) address.searchParams.delete(name);
    else address.searchParams.set(name, value);
    history.replaceState(history.state, "", address);
  }

  // The value that the address gives a control or a picker, if it is one that the reader could have chosen.
  function restored(param, spec) {
    const text = remembered(param.name);
    if (!text) return;
    if (pointing.isPicker(param)) {
      return Object.values(spec.datasets).flat().find((row) => row[param.select.fields[0]] === text) && text;
    }
    const { input, options, min, max } = param.bind ?? {};
    if (input === "range") return min <= Number(text) && Number(text) <= max ? Number(text) : undefined;
    return input === "checkbox" ? text === "true" : options?.find((option) => String(option) === text);
  }

  // A chart's specification, as the reader has set it, and what each of its pickers has pinned.
  function current(chart) {
    const spec = JSON.parse(chart.querySelector("script").textContent);
    const pickers = spec.params?.filter(pointing.isPicker) ?? [];
    for (const param of spec.params ?? []) param.value = restored(param, spec) ?? param.value;
    const pins = pickers.map((param) => ({ param, pinned: restored(param, spec) }));
    for (const { select } of pickers) Object.assign(select, { on: "never", nearest: false }); // the page picks
    return { spec, pins };
  }

  async function draw(chart, box, room) {
    const { spec, pins } = current(chart);
    const drawn = await drawToFit(box, spec, room, options("currentColor", "transparent"));
    const svg = box.querySelector("svg.marks");
    pointing.tipOnTap(svg, drawn.view);
    for (const { param, pinned } of pins) {
      pointing.pick(svg, drawn.view, param, pinned, (value) => remember(param.name, value));
    }
    // After Back, a browser would refill the controls without telling the chart.
    for (const control of box.querySelectorAll("input, select")) control.autocomplete = "off";
    return drawn;
  }

  const FORMATS = {
    SVG: async (view) => new Blob([await view.toSVG()], { type: "image/svg+xml" }),
    PNG: async (view) => {
      const canvas = await view.toCanvas(PNG_SCALE);
      return new Promise((done) => canvas.toBlob(done));
    },
    PDF: async (view) => {
      await view.background("transparent").runAsync();
      return pdfOf(view.container().querySelector("svg.marks"));
    },
  };

  // The file is black on white and at full width, whatever the page is.
  async function save(chart, format, name) {
    const box = document.body.appendChild(document.createElement("div"));
    box.style = "position: fixed; left: -200vw; width: 0; overflow: hidden";
    const drawn = await vegaEmbed(box, current(chart).spec, options("black", "white"));
    const href = URL.createObjectURL(await FORMATS[format](drawn.view));
    Object.assign(document.createElement("a"), { href, download: `${name}.${format.toLowerCase()}` }).click();
    drawn.finalize();
    box.remove();
  }

  function offerFiles(chart, index) {
    const page = decodeURIComponent(location.pathname.split("/").pop()).replace(/\.html?$/, "");
    const buttons = Object.keys(FORMATS).map((format) =>
      Object.assign(document.createElement("button"), {
        textContent: format,
        ariaLabel: `Save this chart as ${format}`,
        onclick: () => save(chart, format, `${page || "chart"}-${index + 1}`),
      }),
    );
    chart.appendChild(Object.assign(document.createElement("div"), { className: "save-as" })).append("Save as", ...buttons);
  }

  function keepDrawn(chart, index) {
    const box = chart.appendChild(document.createElement("div"));
    let queue = Promise.resolve();
    let drawn, drawnFor;

    async function update() {
      const room = chart.clientWidth; // none while the chart is folded away
      if (room && Math.round(room / 20) === drawnFor) return;
      if (!room && drawn) return;
      drawnFor = Math.round(room / 20);
      delete chart.dataset.drawn;
      drawn?.finalize();
      drawn = await draw(chart, box, room || document.body.clientWidth);
      chart.dataset.drawn = "";
    }

    function showStill(problem) {
      console.error(problem);
      box.innerHTML = chart.querySelector("noscript").textContent;
    }

    const redraw = () => (queue = queue.then(update).catch(showStill));
    box.addEventListener("change", ({ target }) => remember(target.name, target.type === "checkbox" ? target.checked : target.value));
    new ResizeObserver(() => requestAnimationFrame(redraw)).observe(chart);
    offerFiles(chart, index);
    redraw();
  }

  addEventListener("DOMContentLoaded", () => document.querySelectorAll(".vl-chart").forEach(keepDrawn));
})();
