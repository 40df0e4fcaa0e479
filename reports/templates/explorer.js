const { tables, blanks } = read("tables");
const [tableChoice, xChoice, yChoice] = ["table", "x", "y"].map((id) => document.getElementById(id));
const MOST_LARGE_DOTS = 200;
let explored;

function offer(select, texts, chosen) {
  select.replaceChildren(...texts.map((text, at) => new Option(text, at, false, at === chosen)));
}

const chosenName = () => tableChoice.selectedOptions[0].text;
const quoted = (word) => (/^[\w.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
const distinct = (values) => new Set(values).size;

// A line helps only if each curve runs one way along x. Along a key, it must have one dot at each value.
function inOrder(rows, alongKey) {
  const last = new Map();
  const way = new Map();
  for (const row of rows) {
    const move = Math.sign(row.x - last.get(row.case));
    last.set(row.case, row.x);
    if ((move === 0 && alongKey) || move * way.get(row.case) < 0) return false;
    if (move) way.set(row.case, move);
  }
  return way.size > 0;
}

function rowsOf(x, y, curves) {
  const rows = x.values
    .map((at, row) => ({ x: at, name: at, y: y.values[row], low: y.low?.[row], high: y.high?.[row], case: curves.rows[row] }))
    .filter((row) => row.x !== null && row.y !== null);
  if (x.curves && !x.names) rows.sort((a, b) => a.x - b.x);
  return rows.map((row, order) => ({ ...row, order }));
}

function fill(layer, x, y, rows, curves) {
  const { encoding, mark } = layer;
  // Vega would round the label of a lone tick, so a constant's axis starts at zero.
  const value = { title: y.title, scale: { zero: distinct(rows.flatMap((row) => [row.y, row.low ?? row.y])) === 1 } };
  if (x.names) {
    Object.assign(encoding.x, value);
    if (distinct(curves.rows) === 1) delete encoding.yOffset;
  } else {
    Object.assign(encoding.y, value);
    const scale = { zero: distinct(rows.map((row) => row.x)) === 1, nice: !x.whole };
    Object.assign(encoding.x, { title: x.title, scale, axis: x.whole ? { tickMinStep: 1 } : {} });
  }
  for (const [channel, style] of Object.entries(curves.styles)) if (channel in encoding) encoding[channel] = style;
  if (!encoding.tooltip) return;
  if (rows.length > MOST_LARGE_DOTS) mark.size = 14;
  const titles = { x: x.tip, name: x.tip, y: y.tip };
  const whole = { x: x.whole, y: y.whole };
  encoding.tooltip = encoding.tooltip
    .filter(({ field }) => rows.some((row) => row[field] != null && row[field] !== ""))
    .map((tip) => ({ ...tip, title: titles[tip.field] ?? tip.title, ...(whole[tip.field] && { format: ",d" }) }));
}

function figureOf(table, x, y) {
  const curves = x.curves ?? table.curves;
  const rows = rowsOf(x, y, curves);
  const kind = x.names ? "list" : table.joined && inOrder(rows, x.curves) ? "lines" : "dots";
  const { title, ...spec } = { ...structuredClone(blanks[kind]), ...curves.page, data: { values: rows } };
  spec.height = x.names ? Math.min(Math.max(18 * distinct(rows.map((row) => row.name + row.case)), 110), 480) : 300;
  const hasIntervals = rows.some((row) => row.low != null);
  spec.layer = spec.layer.filter(({ encoding }) => hasIntervals || !(encoding.x2 || encoding.y2));
  for (const layer of spec.layer) fill(layer, x, y, rows, curves);
  const missing = x.values.length - rows.length;
  const notes = [y.low && table.about, table.note, missing && `It leaves out ${missing} of ${x.values.length} rows, with no value.`];
  const note = notes.filter(Boolean).join(" ");
  const print = { ...curves.print, title: note ? { ...title, text: note.match(/\S.{0,63}(?= |$)/g) } : null };
  if (x.names) print.height = spec.height;
  return { spec, print, note };
}

async function explore() {
  const table = tables[chosenName()];
  const [x, y] = [table.columns[xChoice.value], table.columns[yChoice.value]];
  const element = document.getElementById("explored");
  const file = `${element.dataset.stem}-${y.name}-against-${x.name}`.replace(/[^\p{L}\p{N}_]+/gu, "-").replace(/^-/, "");
  // Names are listed down the side, where they have room.
  const figure = x.names && y.names ? null : y.names ? figureOf(table, y, x) : figureOf(table, x, y);
  document.getElementById("rows").textContent = figure ? figure.note : "Both hold names; choose numbers for one of them.";
  document.getElementById("command").textContent =
    `fedtempo plot FOLDER --table ${chosenName()} --x ${quoted(x.name)} --y ${quoted(y.name)} --out ${file}.pdf`;
  (await explored)?.finalize();
  element.replaceChildren();
  explored = figure && draw(element, { ...figure, file });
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
