const read = (id) => JSON.parse(document.getElementById(id).textContent);
const PNG_SCALE = 4;

// A figure is saved as it would be printed, with its note, and not as wide as the window happens to be.
async function save(figure, format) {
  const settings = Object.entries({ ...figure.spec, ...figure.print }).filter(([, value]) => value !== null);
  const { view } = await vegaEmbed(document.createElement("div"), Object.fromEntries(settings), { actions: false, renderer: "none" });
  await figure.prepare?.(view);
  const href = await view.toImageURL(format, format === "png" ? PNG_SCALE : 1);
  Object.assign(document.createElement("a"), { href, download: `${figure.file}.${format}` }).click();
  view.finalize();
}

async function draw(element, figure) {
  const actions = { export: true, source: false, compiled: false, editor: false };
  const embedded = await vegaEmbed(element, figure.spec, { renderer: "svg", actions, downloadFileName: figure.file });
  for (const link of element.querySelectorAll(".vega-actions a")) {
    const ours = link.cloneNode(true);
    ours.onclick = (event) => {
      event.preventDefault();
      save(figure, link.download.split(".").pop());
    };
    link.replaceWith(ours);
  }
  return embedded;
}

const charts = read("charts");
const drawn = new Map([...document.querySelectorAll("[data-chart]")].map((element) => [element, draw(element, charts[element.dataset.chart])]));
Promise.all(drawn.values()).then(() => (document.body.dataset.drawn = drawn.size));
