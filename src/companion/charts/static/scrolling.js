// Says so wherever a table or an equation is wider than the page, and lets the keyboard scroll it.
addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  for (const box of document.querySelectorAll(".scrolls, .pst-scrollable-table-container, div.math mjx-container")) {
    const hint = Object.assign(document.createElement("div"), {
      className: "scroll-hint",
      textContent: "Scroll sideways for more →",
    });
    function update() {
      const hidden = box.scrollWidth - box.clientWidth;
      box.classList.add("scrolls");
      box.classList.toggle("more-to-the-right", hidden - box.scrollLeft > 1);
      box.tabIndex = hidden > 1 ? 0 : -1;
      if (hidden <= 1) hint.remove();
      else if (!hint.isConnected) (box.closest("div.math") ?? box).before(hint);
    }
    box.addEventListener("scroll", update);
    new ResizeObserver(() => requestAnimationFrame(update)).observe(box);
  }
});
