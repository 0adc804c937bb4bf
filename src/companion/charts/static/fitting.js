// Draws a chart to the width that there is.
const drawToFit = (() => {
  const NARROWEST_PLOT = 150;
  const PIXELS_A_LETTER = 7.5;
  const LINE_HEIGHT = 13;

  // A specification and all those nested in it.
  const parts = (spec) => [
    spec,
    ...["layer", "concat", "vconcat", "hconcat", "spec"].flatMap((key) => spec[key] ?? []).flatMap(parts),
  ];

  // Each of the three steps below makes a specification narrower, and says whether it could.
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
    const keys = parts(spec).flatMap((part) => part.encoding?.color?.scale?.domain ?? []);
    const columns = keys.some((key) => key.length * PIXELS_A_LETTER > room / 2) ? 1 : 2;
    spec.config.legend = { ...spec.config.legend, columns, labelLimit: 0, titleLimit: room };
    const line = new RegExp(`\\S.{0,${Math.floor(room / PIXELS_A_LETTER)}}(?=\\s|$)|\\S+`, "g");
    const wrapped = (text) => [text].flat().flatMap((words) => String(words).match(line) ?? []);
    for (const part of parts(spec).filter((part) => part.title)) {
      const title = part.title.text ? part.title : { text: part.title };
      if (title.text.expr || title.subtitle?.expr) continue;
      part.title = { ...title, frame: "bounds", text: wrapped(title.text) };
      if (title.subtitle) part.title.subtitle = wrapped(title.subtitle);
    }
    for (const part of parts(spec)) wrapRowNames(part, Math.floor((0.45 * room) / PIXELS_A_LETTER));
    return true;
  }

  // Names on the y axis break into lines of so many letters, and their rows grow to hold them.
  function wrapRowNames(plot, letters) {
    if (typeof plot.height !== "number") return;
    const line = `\\S.{0,${letters - 1}}(?=\\s|$)|\\S{1,${letters}}`;
    const lines = `split(trim(replace(isValid(datum.value) ? datum.value : '', regexp(${JSON.stringify(`(${line})\\s*`)}, 'g'), '$1\\n')), '\\n')`;
    for (const { y } of parts(plot).map((part) => part.encoding ?? {})) {
      const names = y?.type === "nominal" && y.axis !== null && !y.axis?.labelExpr && y.scale?.domain;
      if (!Array.isArray(names)) continue;
      const most = Math.max(...names.map((name) => String(name).match(new RegExp(line, "g"))?.length ?? 1));
      if (most < 2) continue;
      const labelOffset = { expr: `${-LINE_HEIGHT / 2} * (length(${lines}) - 1)` };
      y.axis = { ...y.axis, labelExpr: lines, labelLimit: 0, labelLineHeight: LINE_HEIGHT, labelOffset };
      plot.height = Math.max(plot.height, names.length * (most * LINE_HEIGHT + 8));
    }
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
  return async (box, spec, room, options) => {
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
  };
})();
