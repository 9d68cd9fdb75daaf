// A double click or a held Enter is one wish. By its second half, another button may stand under
// the pointer or have the focus, so that half reaches none, except those that are meant to repeat.

/** @param {Event} event */
function isOnControl({ target }) {
  const control = target instanceof Element && target.closest("button, a");
  return !!control && !control.closest("[data-repeats]");
}

/** @param {Event} event */
function drop(event) {
  if (!isOnControl(event)) return;
  event.preventDefault();
  event.stopPropagation();
}

export function dropRepeatedClicks() {
  const capture = { capture: true };
  // Nor does it take the focus from what the first half has opened.
  let beganOnControl = false;
  /** @param {MouseEvent} event */
  const keepFocus = (event) => {
    if (event.detail <= 1) beganOnControl = isOnControl(event);
    else if (beganOnControl) event.preventDefault();
  };
  addEventListener("mousedown", keepFocus, capture);
  addEventListener("click", (it) => it.detail > 1 && drop(it), capture);
  addEventListener("keydown", (it) => it.repeat && it.key === "Enter" && drop(it), capture);
}
