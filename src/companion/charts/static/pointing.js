// Tooltips that open on a tap, and a picker of dots that a click pins and the keyboard reaches.
const pointing = (() => {
  const FINGER = 24; // how far from a mark a tap may land, in pixels
  const STRIDE = 50; // dots, with Shift held

  function nearest(marks, event, reach) {
    let found;
    for (const mark of marks) {
      const { left, right, top, bottom } = mark.getBoundingClientRect();
      const outside = Math.hypot(
        Math.max(left - event.clientX, event.clientX - right, 0),
        Math.max(top - event.clientY, event.clientY - bottom, 0),
      );
      const offCentre = Math.hypot((left + right) / 2 - event.clientX, (top + bottom) / 2 - event.clientY);
      const distance = outside + offCentre / 1000; // the second tells overlapping marks apart
      if (distance < reach) [found, reach] = [mark, distance];
    }
    return found?.__data__;
  }

  // A line with no value is left out.
  function formatTooltip(value, escaped) {
    if (typeof value !== "object") return escaped(value);
    const lines = Object.entries(value).filter(([, text]) => !/^(null|undefined|NaN|)$/.test(text));
    const row = ([name, text]) => `<tr><td class="key">${escaped(name)}</td><td class="value">${escaped(text)}</td></tr>`;
    return `<table>${lines.map(row).join("")}</table>`;
  }

  function tipOnTap(svg, view) {
    svg.addEventListener("click", (event) => {
      const marks = [...svg.querySelectorAll(".role-mark > *")].filter((mark) => mark.__data__?.tooltip);
      const item = nearest(marks, event, FINGER);
      view.tooltip()(null, event, item, item?.tooltip);
    });
  }
  for (const type of ["pointerdown", "scroll"]) {
    addEventListener(type, () => document.getElementById("vg-tooltip-element")?.classList.remove("visible"));
  }

  // A picker is a selection of the nearest point, by one field.
  const isPicker = (param) => param.select?.nearest && param.select.fields?.length === 1;

  // `pinned` is the field's value or null, and `remember` is told when that changes.
  function pick(svg, view, param, pinned, remember) {
    const [field] = param.select.fields;
    const dots = [...svg.querySelector(".mark-symbol.role-mark").children];
    const status = Object.assign(document.createElement("div"), { className: "picked", role: "status" });
    let shown = param.value;

    function show(value) {
      shown = value;
      view.data(`${param.name}_store`, [{ unit: "", fields: [{ type: "E", field }], values: [value] }]).runAsync();
    }
    function describe() {
      status.textContent = pinned
        ? `Pinned: ${pinned}. Click it again, or press Escape, to let go.`
        : "Click a dot to pin it, or step through the dots with the arrow keys. Shift takes longer steps.";
    }
    function pin(value) {
      remember((pinned = value));
      if (value) show(value);
      describe();
    }
    const under = (event) => nearest(dots, event, FINGER)?.datum[field];

    svg.addEventListener("pointermove", (event) => {
      const value = pinned ? undefined : under(event);
      if (value && value !== shown) show(value);
    });
    svg.addEventListener("click", (event) => {
      const value = under(event);
      if (value) pin(value === pinned ? null : value);
    });
    svg.addEventListener("keydown", (event) => {
      if (event.key === "Escape") pin(null);
      const move = { ArrowLeft: ["x", -1], ArrowRight: ["x", 1], ArrowUp: ["y", -1], ArrowDown: ["y", 1] }[event.key];
      if (!move || event.altKey || event.metaKey) return;
      event.preventDefault();
      event.stopPropagation(); // the theme turns the page on these keys
      const [axis, direction] = move;
      const items = dots.map((dot) => dot.__data__).sort((a, b) => a[axis] - b[axis]);
      const next = items.findIndex((item) => item.datum[field] === shown) + direction * (event.shiftKey ? STRIDE : 1);
      pin(items[Math.max(0, Math.min(items.length - 1, next))].datum[field]);
    });
    Object.assign(svg, { tabIndex: 0, role: "application", ariaLabel: "Choose a dot with the arrow keys" });
    svg.after(status);
    describe();
  }

  return { formatTooltip, tipOnTap, isPicker, pick };
})();
