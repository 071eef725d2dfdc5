for (const figure of document.querySelectorAll(".comparison.two")) {
  const slider = figure.querySelector("input");
  const show = () => figure.style.setProperty("--split", slider.value + "%");
  slider.addEventListener("input", show);
  show();
  // A drag belongs to the picture in which it began, also once the pointer is over the next one.
  let dragged = null;
  const follow = (event) => {
    if (event.buttons !== 1) dragged = null;
    if (!dragged) return;
    const box = dragged.getBoundingClientRect();
    slider.value = (100 * (event.clientX - box.left)) / box.width;
    show();
  };
  document.addEventListener("pointermove", follow);
  for (const pane of figure.querySelectorAll(".pane")) {
    pane.addEventListener("pointerdown", (event) => {
      dragged = pane;
      follow(event);
    });
    // After the browser's own handling of the press, which takes the focus away.
    pane.addEventListener("click", () => slider.focus({ preventScroll: true }));
  }
}
