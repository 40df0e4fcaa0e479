const tables = read("tables");
const [tableChoice, xChoice, yChoice] = ["table", "x", "y"].map((id) => document.getElementById(id));
let explored;

function offer(select, texts, chosen) {
  select.replaceChildren(...texts.map((text, at) => new Option(text, at, false, at === chosen)));
}

const chosenName = () => tableChoice.selectedOptions[0].text;
const quoted = (word) => (/^[\w.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

async function explore() {
  const table = tables[chosenName()];
  const [x, y] = [table.columns[xChoice.value], table.columns[yChoice.value]];
  const cases = x.cases ?? table.cases;
  const values = x.values
    .map((at, row) => ({ x: at, y: y.values[row], low: y.low?.[row], high: y.high?.[row], case: cases[row], order: x.key ? at : row }))
    .filter((row) => row.x !== null && row.y !== null);
  const spec = { ...structuredClone(table.spec), data: { values } };
  if (!values.some((row) => row.low != null)) spec.layer.shift();
  for (const { encoding } of spec.layer) {
    encoding.x.title = x.title;
    encoding.y.title = y.title;
    // Vega would round the label of a lone tick, so a constant's axis starts at zero.
    encoding.x.scale = { zero: new Set(values.map((row) => row.x)).size === 1 };
    encoding.y.scale = { zero: new Set(values.flatMap((row) => [row.y, row.low ?? row.y])).size === 1 };
    const curves = new Set(cases).size;
    encoding.color.legend = curves === 1 ? null : { columns: curves > 15 ? 2 : 1 };
    if (curves > spec.config.range.category.length) encoding.color.scale = { scheme: "viridis" };
  }
  document.getElementById("rows").textContent = table.note;
  document.getElementById("command").textContent =
    `fedtempo plot FOLDER --table ${chosenName()} --x ${quoted(x.name)} --y ${quoted(y.name)} --out figure.pdf`;
  (await explored)?.finalize();
  explored = draw(document.getElementById("explored"), spec);
}

function chooseTable() {
  const table = tables[chosenName()];
  const names = table.columns.map((column) => column.name);
  offer(xChoice, names, table.x);
  offer(yChoice, names, table.y);
  explore();
}

offer(tableChoice, Object.keys(tables), 0);
tableChoice.onchange = chooseTable;
xChoice.onchange = yChoice.onchange = explore;
chooseTable();
