const read = (id) => JSON.parse(document.getElementById(id).textContent);

function draw(element, spec) {
  const actions = { export: true, source: false, compiled: false, editor: false };
  return vegaEmbed(element, spec, { renderer: "svg", actions, scaleFactor: 3, downloadFileName: element.dataset.chart });
}

const charts = read("charts");
const drawn = [...document.querySelectorAll("[data-chart]")].map((element) => draw(element, charts[element.dataset.chart]));
Promise.all(drawn).then(() => (document.body.dataset.drawn = drawn.length));
