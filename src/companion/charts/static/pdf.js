// A drawn chart as a one-page PDF. Shapes and Latin text stay vectors; the rest is a picture laid over them.
const pdfOf = (() => {
  const SCALE = 4; // of that picture
  // The characters of Helvetica, which every reader has, in the order of their codes.
  const LETTERS = new TextDecoder("windows-1252").decode(Uint8Array.from({ length: 256 }, (_, code) => code));

  const numbers = (...values) => values.map((value) => value.toFixed(3)).join(" ");
  const colour = (css) => numbers(...css.match(/[\d.]+/g).slice(0, 3).map((level) => level / 255));
  const alpha = (css) => (css === "none" ? 0 : Number(css.match(/[\d.]+/g)[3] ?? 1));

  // PDF has no arcs, so an arc of a circle becomes four curves.
  function arc([x0, y0], [radius, , , large, sweep, x1, y1]) {
    const chord = Math.hypot(x1 - x0, y1 - y0);
    if (!chord) return "";
    const r = Math.max(radius, chord / 2);
    const small = 2 * Math.asin(chord / 2 / r);
    const turn = (large ? 2 * Math.PI - small : small) * (sweep ? 1 : -1);
    const reach = (4 / 3) * Math.tan(Math.abs(turn) / 16) * r;
    const stride = 2 * r * Math.sin(Math.abs(turn) / 8);
    const moved = ([x, y], heading, length) => [x + length * Math.cos(heading), y + length * Math.sin(heading)];
    let from = [x0, y0];
    return [0, 1, 2, 3].map((quarter) => {
      const heading = Math.atan2(y1 - y0, x1 - x0) + turn * (quarter / 4 - 1 / 2);
      const first = moved(from, heading, reach);
      from = moved(from, heading + turn / 8, stride);
      return `${numbers(...first, ...moved(from, heading + turn / 4, -reach), ...from)} c`;
    }).join(" ");
  }

  // Vega writes its paths with these commands alone.
  function outline(shape) {
    if (shape.tagName === "line") return `0 0 m ${numbers(shape.x2.baseVal.value, shape.y2.baseVal.value)} l`;
    let pen = [0, 0];
    return [...(shape.getAttribute("d") ?? "").matchAll(/([MLCAhvZ])([^MLCAhvZ]*)/g)].map(([, command, text]) => {
      if (command === "Z") return "h";
      const [from, values] = [pen, text.trim().split(/[ ,]/).map(Number)];
      pen = { h: [from[0] + values[0], from[1]], v: [from[0], from[1] + values[0]] }[command] ?? values.slice(-2);
      if (command === "A") return arc(from, values);
      return command === "C" ? `${numbers(...values)} c` : `${numbers(...pen)} ${command === "M" ? "m" : "l"}`;
    }).join(" ");
  }

  // The operators that draw an element, or nothing if only a picture will do.
  function operators(element, opacities) {
    const style = getComputedStyle(element);
    if (element.closest("[clip-path]") || /url/.test(style.fill + style.stroke)) return;
    const fill = alpha(style.fill) * style.fillOpacity * style.opacity;
    const stroke = alpha(style.stroke) * style.strokeOpacity * style.opacity;
    if (style.display === "none" || !(fill || stroke)) return "";
    let drawing;
    if (element instanceof SVGTextContentElement) {
      const codes = [...element.textContent.replaceAll("−", "–")].map((letter) => LETTERS.indexOf(letter));
      if (codes.includes(-1)) return;
      if (!element.getNumberOfChars()) return "";
      const { x, y } = element.getStartPositionOfChar(0);
      const font = `/${style.fontWeight >= 600 ? "Bold" : "Plain"} ${parseFloat(style.fontSize)} Tf`;
      const text = codes.map((code) => code.toString(16).padStart(2, "0")).join("");
      drawing = `BT ${font} 1 0 0 -1 ${numbers(x, y)} Tm <${text}> Tj ET`;
    } else {
      const dashes = style.strokeDasharray.match(/[\d.]+/g) ?? [];
      const paint = fill && stroke ? "B" : fill ? "f" : "S";
      drawing = `${parseFloat(style.strokeWidth)} w [${dashes.join(" ")}] 0 d ${outline(element)} ${paint}`;
    }
    const opacity = `<</ca ${numbers(fill)} /CA ${numbers(stroke)}>>`;
    if (!opacities.includes(opacity)) opacities.push(opacity);
    const { a, b, c, d, e, f } = element.getCTM();
    const colours = `${fill ? `${colour(style.fill)} rg` : ""} ${stroke ? `${colour(style.stroke)} RG` : ""}`;
    return `q ${numbers(a, b, c, d, e, f)} cm /O${opacities.indexOf(opacity)} gs ${colours} ${drawing} Q`;
  }

  async function stream(entries, content) {
    const packed = await new Response(new Blob([content]).stream().pipeThrough(new CompressionStream("deflate"))).blob();
    return new Blob([`<<${entries} /Filter /FlateDecode /Length ${packed.size}>>\nstream\n`, packed, "\nendstream"]);
  }

  // Two objects: the colours of `svg`, and their opacity, which is the object `mask`.
  async function picture(svg, width, height, mask) {
    const image = new Image();
    image.src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(svg))}`;
    await image.decode();
    const canvas = new OffscreenCanvas(width, height).getContext("2d");
    canvas.drawImage(image, 0, 0, width, height);
    const { data } = canvas.getImageData(0, 0, width, height);
    const kind = `/Subtype /Image /Width ${width} /Height ${height} /BitsPerComponent 8 /ColorSpace`;
    return Promise.all([
      stream(`${kind} /DeviceRGB /SMask ${mask} 0 R`, data.filter((_, at) => at % 4 < 3)),
      stream(`${kind} /DeviceGray`, data.filter((_, at) => at % 4 === 3)),
    ]);
  }

  function file(objects) {
    const parts = ["%PDF-1.4\n", ...objects.map((body, at) => new Blob([`${at + 1} 0 obj\n`, body, "\nendobj\n"]))];
    let end = 0;
    const ends = parts.map((part) => (end += part.size ?? part.length));
    const places = ends.slice(0, -1).map((place) => `${String(place).padStart(10, "0")} 00000 n \n`);
    const trailer = `trailer\n<</Size ${parts.length} /Root 1 0 R>>\nstartxref\n${end}\n%%EOF\n`;
    return new Blob([...parts, `xref\n0 ${parts.length}\n0000000000 65535 f \n`, ...places, trailer], {
      type: "application/pdf",
    });
  }

  // `svg` is in the document at its own size, with no background. It is used up.
  return async (svg) => {
    const [width, height] = ["width", "height"].map((side) => Math.ceil(svg.getAttribute(side)));
    const elements = [...svg.querySelectorAll("g :is(path, line, tspan, text:not(:has(tspan)))")];
    const opacities = [];
    const drawn = elements.map((element) => operators(element, opacities));
    elements.forEach((element, at) => drawn[at] === undefined || element.setAttribute("visibility", "hidden"));
    const needsPicture = drawn.includes(undefined) || svg.querySelector("image");
    const content = [`q 1 0 0 -1 0 ${height} cm`, ...drawn, "Q"];
    if (needsPicture) content.push(`${width} 0 0 ${height} 0 0 cm /Rest Do`);
    const font = (name) => `<</Type /Font /Subtype /Type1 /BaseFont /${name} /Encoding /WinAnsiEncoding>>`;
    const resources = [
      `/Font <</Plain ${font("Helvetica")} /Bold ${font("Helvetica-Bold")}>>`,
      `/ExtGState <<${opacities.map((opacity, at) => `/O${at} ${opacity}`).join(" ")}>>`,
      needsPicture ? "/XObject <</Rest 5 0 R>>" : "",
    ];
    return file([
      "<</Type /Catalog /Pages 2 0 R>>",
      "<</Type /Pages /Kids [3 0 R] /Count 1>>",
      `<</Type /Page /Parent 2 0 R /MediaBox [0 0 ${width} ${height}] /Contents 4 0 R /Resources <<${resources.join(" ")}>>>>`,
      await stream("", content.join("\n")),
      ...(needsPicture ? await picture(svg, SCALE * width, SCALE * height, 6) : []),
    ]);
  };
})();
