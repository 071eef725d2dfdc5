for (const figure of document.querySelectorAll(".comparison.two")) {
  const slider = figure.querySelector("input");
  const show = () => figure.style.setProperty("--split", slider.value + "%");
  slider.addEventListener("input", show);
  show();
  for (const pane of figure.querySelectorAll(".pane")) {
    const drag = (event) => {
      if (event.buttons !== 1) return;
      const box = pane.getBoundingClientRect();
      slider.value = (100 * (event.clientX - box.left)) / box.width;
      show();
    };
    pane.addEventListener("pointerdown", drag);
    pane.addEventListener("pointermove", drag);
  }
}
