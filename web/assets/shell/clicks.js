// A double click or a held Enter is one wish. By its second half, another button may stand under
// the pointer or have the focus, so that half reaches none, except those that are meant to repeat.

/** @param {Event} event */
function drop(event) {
  const control = event.target instanceof Element && event.target.closest("button, a");
  if (!control || control.closest("[data-repeats]")) return;
  event.preventDefault();
  event.stopPropagation();
}

export function dropRepeatedClicks() {
  const capture = { capture: true };
  addEventListener("click", (it) => it.detail > 1 && drop(it), capture);
  addEventListener("keydown", (it) => it.repeat && it.key === "Enter" && drop(it), capture);
}
