// Draws each chart of a page, in the page's colours and to the width that there is.
(() => {
  const NARROWEST_PLOT = 150;
  const PIXELS_A_LETTER = 7.5;

  function textColours(dark) {
    const color = dark ? "#ced6dd" : "#222832";
    return {
      background: "transparent",
      text: { color },
      title: { color, subtitleColor: color },
      style: { "guide-label": { fill: color }, "guide-title": { fill: color } },
    };
  }

  // A specification and all those nested in it.
  const parts = (spec) => [
    spec,
    ...["layer", "concat", "vconcat", "hconcat", "spec"].flatMap((key) => spec[key] ?? []).flatMap(parts),
  ];

  // Each of these three makes a specification narrower, and says whether it could.
  function wrapPanels(spec, shrink) {
    let changed = false;
    for (const part of parts(spec)) {
      if (part.hconcat) {
        Object.assign(part, { concat: part.hconcat, columns: part.hconcat.length });
        delete part.hconcat;
      }
      const grid = part.encoding?.facet ?? part;
      if (grid.columns > 1) {
        grid.columns = Math.max(1, Math.min(grid.columns - 1, Math.ceil(grid.columns * shrink)));
        changed = true;
      }
    }
    return changed;
  }

  function wrapText(spec, room) {
    if (spec.config.legend?.columns) return false;
    spec.config.legend = { ...spec.config.legend, columns: 2, labelLimit: room / 2 - 30, titleLimit: room };
    const line = new RegExp(`\\S.{0,${Math.floor(room / PIXELS_A_LETTER)}}(?=\\s|$)|\\S+`, "g");
    const wrapped = (text) => [text].flat().flatMap((words) => String(words).match(line) ?? []);
    for (const part of parts(spec).filter((part) => part.title)) {
      const title = part.title.text ? part.title : { text: part.title };
      if (title.text.expr || title.subtitle?.expr) continue;
      part.title = { ...title, frame: "bounds", text: wrapped(title.text) };
      if (title.subtitle) part.title.subtitle = wrapped(title.subtitle);
    }
    return true;
  }

  function narrowPlots(spec, excess) {
    if (parts(spec).some((part) => part.facet?.column || part.encoding?.column)) return false;
    const view = (spec.config.view ??= {});
    const sized = parts(spec).filter((part) => typeof part.width === "number");
    const widest = sized.length ? Math.max(...sized.map((part) => part.width)) : view.continuousWidth;
    if (!(widest > NARROWEST_PLOT)) return false;
    view.continuousWidth = Math.max(NARROWEST_PLOT, widest - excess);
    for (const part of sized) part.width = Math.min(part.width, view.continuousWidth);
    return true;
  }

  // What stays too wide after these steps is scaled down by the style sheet.
  async function draw(box, spec, room, dark) {
    const options = {
      renderer: "svg",
      actions: false,
      config: textColours(dark),
      tooltip: { theme: dark ? "dark" : "light" },
    };
    spec.config ??= {};
    for (let last = Infinity; ; ) {
      const drawn = await vegaEmbed(box, structuredClone(spec), options);
      const width = Number(box.querySelector("svg.marks").getAttribute("width"));
      const slightly = width <= room * 1.08;
      const narrowed =
        !slightly &&
        spec.usermeta?.fit !== "scale" &&
        (wrapPanels(spec, room / width) ||
          wrapText(spec, room) ||
          (width < last && ((last = width), narrowPlots(spec, width - room))));
      if (!narrowed) return drawn;
      drawn.finalize();
    }
  }

  function keepDrawn(chart) {
    const source = chart.querySelector("script").textContent;
    const box = chart.appendChild(document.createElement("div"));
    let queue = Promise.resolve();
    let drawn, drawnFor;

    async function update() {
      const dark = document.documentElement.dataset.theme === "dark";
      // A folded solution has no width of its own yet.
      const room = chart.clientWidth || chart.closest("article").clientWidth;
      const wanted = `${dark} ${Math.round(room / 20)}`;
      if (wanted === drawnFor) return;
      drawnFor = wanted;
      delete chart.dataset.drawn;
      drawn?.finalize();
      drawn = await draw(box, JSON.parse(source), room, dark);
      chart.dataset.drawn = "";
    }

    function showPicture(problem) {
      console.error(problem);
      box.innerHTML = chart.querySelector("noscript").textContent;
    }

    const redraw = () => (queue = queue.then(update).catch(showPicture));
    new MutationObserver(redraw).observe(document.documentElement, { attributeFilter: ["data-theme"] });
    new ResizeObserver(() => requestAnimationFrame(redraw)).observe(chart);
    redraw();
  }

  addEventListener("DOMContentLoaded", () => document.querySelectorAll(".vl-chart").forEach(keepDrawn));
})();
