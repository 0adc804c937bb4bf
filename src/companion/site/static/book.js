// Mends the theme for a site that is opened from disk, and for paper.
(() => {
  // From disk a browser shows a linked file and will not save it. So each has a twin, a script that holds it.
  window.saveSource = (download, text) => {
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download }).click();
  };
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href*='_sources/book/']");
    if (!link) return;
    event.preventDefault();
    document.head.append(Object.assign(document.createElement("script"), { src: `${link.href}.js` }));
  });

  // Paper is white.
  const page = document.documentElement.dataset;
  let onScreen;
  function printing(isPrinting) {
    if (isPrinting) [onScreen, page.theme] = [onScreen ?? page.theme, "light"];
    else [onScreen, page.theme] = [undefined, onScreen ?? page.theme];
  }
  addEventListener("beforeprint", () => printing(true));
  addEventListener("afterprint", () => printing(false));
  matchMedia("print").addEventListener("change", (query) => printing(query.matches));

  document.addEventListener("DOMContentLoaded", () => {
    if (!window.Scorer) return;
    // A chapter ranks above a function that only has the word in its name.
    Object.assign(Scorer, { objPartialMatch: 1, objPrio: {} });
    // Excerpts are fetched, which a page on disk may not do.
    DOCUMENTATION_OPTIONS.SHOW_SEARCH_SUMMARY = location.protocol !== "file:";
  });
})();
