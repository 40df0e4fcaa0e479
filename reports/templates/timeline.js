const jump = document.getElementById("jump");
const timeline = document.querySelector("#timeline [data-chart]");
const ZOOM = "zoom_start"; // the signal in which Vega-Lite keeps the time in view

drawn.get(timeline).then(({ view }) => {
  const inView = () => view.scale("x").domain();
  const show = (from, until) => view.signal(ZOOM, [from, until]).runAsync();
  charts[timeline.dataset.chart].prepare = (printed) => printed.signal(ZOOM, inView()).runAsync();

  function zoom(factor) {
    const [from, until] = inView();
    const start = Math.max((from + until - (until - from) * factor) / 2, 0);
    show(start, start + (until - from) * factor);
  }
  document.getElementById("closer").onclick = () => zoom(0.5);
  document.getElementById("wider").onclick = () => zoom(2);
  if (!jump) return;

  jump.onchange = () => {
    const { from, until } = jump.selectedOptions[0].dataset;
    show(Number(from), Number(until));
  };
  function step(by) {
    jump.selectedIndex = Math.min(Math.max(jump.selectedIndex + by, 1), jump.length - 1);
    jump.onchange();
  }
  document.getElementById("previous").onclick = () => step(-1);
  document.getElementById("next").onclick = () => step(1);
  for (const link of document.querySelectorAll("[data-round]")) {
    link.onclick = (event) => {
      event.preventDefault();
      jump.value = link.dataset.round;
      jump.onchange();
      document.getElementById("timeline").scrollIntoView();
    };
  }
});
